"""A project's agent files: checking them, and moving them from `effort` to `effort_class`."""

import codecs
import os
import re
import stat
from collections.abc import Iterator, Mapping

from bridge.claude.agents import AgentFile, Flaw, agent_paths, frontmatter_span, read_agent
from bridge.claude.entries import field
from bridge.claude.settings_files import own_state
from bridge.phanes import project_checks
from bridge.rules.effort import EffortClass
from bridge.rules.errors import InvalidInput
from bridge.rules.findings import Finding, Level
from bridge.rules.hints import to_run
from bridge.rules.text import encoding_of
from bridge.store.files import read_json, write_whole
from bridge.store.project import Project

_NOT_LOADED = {
    Flaw.WIDE: ("Claude Code does not load a UTF-16 or UTF-32 file", "save it as UTF-8"),
    Flaw.BOM: ("Claude Code 2.1.220 does not load a file with a BOM", "save it with no BOM"),
    Flaw.CRLF_COLON: (
        "Claude Code may not load a file with both CRLF and an unquoted ': ' in a value",
        "quote the value, or save it with LF",
    ),
    Flaw.OPEN_FRONTMATTER: (
        "Claude Code does not load it: the frontmatter is not closed",
        "end the frontmatter with a line of ---",
    ),
    Flaw.LATE_FRONTMATTER: (
        "Claude Code does not load it: the frontmatter is not on the first line",
        "remove what stands before the ---",
    ),
    Flaw.NO_NAME: ("Claude Code does not load it without a name", "add `name:`, in lower case"),
    Flaw.NO_DESCRIPTION: (
        "Claude Code does not load it without a description",
        "add `description:`, in lower case",
    ),
}
_CLASS_LINE = "effort_class: baseline"
_EFFORT_LINE = r"(?im)^effort[ \t]*:[^\r\n]*?((?:[ \t]+#[^\r\n]*)?\r?\n)(?:[ \t]+\w.*\n)*"


def agent_files(project: Project) -> list[str]:
    return agent_paths(os.path.join(project.root, ".claude", "agents"))


def check(project: Project, env: Mapping[str, str]) -> Iterator[Finding]:
    """The forms that Claude Code fails to load, and in a Phanes project the roster's rules too."""
    in_phanes, first_of = project_checks.is_phanes(project), dict[str, str]()
    try:
        semble = in_phanes and _has_semble(project, env)
    except InvalidInput as error:
        semble = False
        yield Finding(Level.FAULT, "agents", error.message, error.hint, ".mcp.json")
    for path in agent_files(project):
        shown = project.shown(path)
        try:
            agent = read_agent(path)
        except OSError as error:
            problems = [(f"it can't be read: {error.strerror}", "make it readable, or remove it")]
        else:
            problems = [_NOT_LOADED[flaw] for flaw in agent.flaws]
            if not problems and (fault := agent.syntax_fault()):
                fix = "quote the value, or write it as an indented block after a `|`"
                problems.append((f"Claude Code may not load it: {fault}", fix))
            if agent.name and first_of.setdefault(agent.name, shown) != shown:
                problems.append((f"{first_of[agent.name]} has the same name", "rename one"))
            if agent.name and in_phanes:
                problems += _phanes_problems(project, agent, semble)
        yield from (Finding(Level.FAULT, "agents", what, fix, shown) for what, fix in problems)


def migrate(project: Project, dry_run: bool) -> list[str]:
    """The files that had an `effort:` line. No other byte of them changes."""
    changed = []
    for path in filter(os.path.isfile, agent_files(project)):
        with open(path, "rb") as file:
            data = file.read()
        if (migrated := _migrated(data)) != data:
            changed.append(project.shown(path))
            if not dry_run:
                target, mode = os.path.realpath(path), stat.S_IMODE(os.stat(path).st_mode)
                write_whole(target, migrated)
                os.chmod(target, mode)
    return changed


def _phanes_problems(project: Project, agent: AgentFile, semble: bool) -> Iterator[tuple[str, str]]:
    fields = agent.fields
    if "effort" in fields:
        yield (
            "it has `effort:`, where Phanes wants a class",
            project.worded(to_run("agents", "migrate")),
        )
    if "effort_class" in fields and fields["effort_class"].lower() not in list(EffortClass):
        yield f"its effort_class is {fields['effort_class']!r}", "make it baseline or elevated"
    if (
        not fields.keys() & {"effort", "effort_class"}
        and "haiku" not in fields.get("model", "").lower()
    ):
        yield "it has no effort_class, and is no haiku agent", f"add `{_CLASS_LINE}`"
    kind = f"{agent.name} {fields.get('archetype', '')}".lower()
    # An agent with no `tools` has them all.
    listed = f"{fields.get('tools', '*')} {fields.get('mcpservers', '')}".lower()
    denied = "semble" in fields.get("disallowedtools", "").lower()
    granted = ("semble" in listed or listed.startswith("* ")) and not denied
    if semble and re.search("auditor|validator", kind) and not granted:
        yield "an auditor or validator must list semble", "add `mcp__semble` to its tools"


def _has_semble(project: Project, env: Mapping[str, str]) -> bool:
    state = own_state(env)
    servers = [
        *field(read_json(os.path.join(project.root, ".mcp.json")), dict, "mcpServers"),
        *field(state, dict, "mcpServers"),
        *field(state, dict, "projects", project.root, "mcpServers"),
    ]
    return any("semble" in name.lower() for name in servers)


def _migrated(data: bytes) -> bytes:
    encoding, errors = encoding_of(data), "surrogateescape"
    if encoding != "utf-8":  # named with its byte order, so that the BOM is kept as it is
        encoding += "-le" if data.startswith(codecs.BOM_UTF16_LE) else "-be"
        errors = "surrogatepass"
    try:
        text = data.decode(encoding, errors)
    except UnicodeDecodeError:
        return data
    if not (span := frontmatter_span(text)):
        return data
    front = text[slice(*span)]
    # A file that has a class already keeps it, and only loses the line.
    if not re.search(r"(?im)^effort_class[ \t]*:", front):
        front = re.sub(_EFFORT_LINE, rf"{_CLASS_LINE}\1", front, count=1)
    front = re.sub(_EFFORT_LINE, "", front)
    return (text[: span[0]] + front + text[span[1] :]).encode(encoding, errors)
