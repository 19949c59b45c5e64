"""Phanes's rules for its agent files, and moving them from `effort` to `effort_class`."""

import os
import re
import time
from collections.abc import Iterator, Mapping

from bridge.claude.config.agent_files import AgentFile, frontmatter_span, list_agents, read_agent
from bridge.claude.config.read_file import read_file
from bridge.claude.launch.warnings import own_state
from bridge.claude.transcript.entries import field
from bridge.git.journal import exclusive
from bridge.git.user_files import Saved, UserFiles
from bridge.model.effort import EffortClass
from bridge.model.errors import InvalidInput
from bridge.model.findings import Finding, Level
from bridge.model.hints import to_run
from bridge.phanes import checklist
from bridge.phanes.config import Config, read_config
from bridge.runner.open_ledger import create_ledger, open_ledger
from bridge.store.files import read_json
from bridge.store.project import Project
from bridge.util.text import text_and_encoding

_LOCK_WAIT_S = 600
_CLASS_LINE = "effort_class: baseline"
_EFFORT_LINE = r"(?im)^effort[ \t]*+:([^\r\n]*+)(\r?\n)(?:[ \t]++\w.*+\n)*"
_COMMENT = r"(?<![ \t])[ \t]++#.*"
_SEARCHING_NAME = r"auditor|validator"
_SEARCHING_DUTY = r"\baudit|\bvalidat|\b(?:every|all) (?:instance|occurrence)"


def agents_folder(project: Project) -> str:
    return os.path.join(project.root, ".claude", "agents")


def agent_files(project: Project) -> list[str]:
    return list_agents(agents_folder(project)).paths


def check(project: Project, agents: list[AgentFile], env: Mapping[str, str]) -> Iterator[Finding]:
    """Nothing outside a Phanes project, or about the user's own agents."""
    try:
        config = read_config(project)
    except InvalidInput as error:
        yield Finding(Level.FAULT, "agents", error.message, error.hint, ".phanes/config.json")
        return
    if not config:
        return
    try:
        semble = _has_semble(project, env)
    except InvalidInput as error:
        semble = False
        yield Finding(Level.FAULT, "agents", error.message, error.hint, ".mcp.json")
    for agent in agents:
        if agent.name and _binds(config, agent.path):
            yield from _findings(project, config, agent, semble)
    for path in checklist.parallel_reviews(project.root):
        message = "it sets the security reviewer beside the critic"
        fix = "run the security reviewer once, after the critic"
        yield Finding(Level.WARNING, "agents", message, fix, project.shown(path))


def migrate(project: Project, dry_run: bool) -> tuple[list[str], Saved | None]:
    """Rewrite the `effort:` lines, and no other byte. Return the files, and their saved copies."""
    migrated = dict(_migrations(project))
    changed = [project.shown(path) for path in migrated]
    if dry_run or not changed:
        return changed, None
    with open_ledger(project, to_write=True) as ledger:
        create_ledger(ledger)  # this also makes the bridge's folder private, and ignored by git
    with exclusive(project.snapshots, time.monotonic() + _LOCK_WAIT_S):
        files = UserFiles(project.snapshots, "migrate")
        for target, path in {os.path.realpath(path): path for path in migrated}.items():
            files.write(target, migrated[path], saved_as=project.shown(path))
        return changed, files.commit()


def _migrations(project: Project) -> Iterator[tuple[str, bytes]]:
    config = read_config(project)
    if config and not config.has_effort_classes:
        return
    for path in filter(os.path.isfile, agent_files(project)):
        if config and not _binds(config, path):
            continue
        try:
            data, wants_class = read_file(path), _lacks_class(read_agent(path))
        except OSError:  # `agents check` reports it
            continue
        if (migrated := _migrated(data, wants_class)) != data:
            yield path, migrated


def _binds(config: Config, path: str) -> bool:
    return not config.slug or os.path.basename(path).startswith(f"{config.slug}-")


def _lacks_class(agent: AgentFile) -> bool:
    """Haiku takes no effort, so its agents get no class."""
    is_haiku = "haiku" in agent.fields.get("model", "").lower()
    return "effort_class" not in agent.fields and not is_haiku


def _findings(project: Project, config: Config, agent: AgentFile, semble: bool) -> list[Finding]:
    short_name = (agent.name or "").removeprefix(f"{config.slug}-")
    faults = list(_class_problems(project, agent)) if config.has_effort_classes else []
    if semble and _searches(agent, short_name) and not checklist.has_tool(agent, "semble"):
        what = "an agent that audits, validates or finds every instance must list semble"
        faults.append((what, "add `mcp__semble` to its tools"))
    advice = checklist.advice(agent, short_name, config.has_effort_classes)
    shown = project.shown(agent.path)
    return [
        *(Finding(Level.FAULT, "agents", what, fix, shown) for what, fix in faults),
        *(Finding(Level.WARNING, "agents", what, fix, shown) for what, fix in advice),
    ]


def _class_problems(project: Project, agent: AgentFile) -> Iterator[tuple[str, str]]:
    fields = agent.fields
    if "effort" in fields:
        fix = project.worded(to_run("agents", "migrate"))
        yield "it has `effort:`, where Phanes wants a class", fix
    elif _lacks_class(agent):
        yield "it has no effort_class, and is no haiku agent", f"add `{_CLASS_LINE}`"
    if "effort_class" in fields and fields["effort_class"].lower() not in list(EffortClass):
        yield f"its effort_class is {fields['effort_class']!r}", "make it baseline or elevated"


def _searches(agent: AgentFile, short_name: str) -> bool:
    kind = f"{short_name} {agent.fields.get('archetype', '')}"
    duty = agent.fields.get("description", "")
    return bool(re.search(_SEARCHING_NAME, kind, re.I) or re.search(_SEARCHING_DUTY, duty, re.I))


def _has_semble(project: Project, env: Mapping[str, str]) -> bool:
    state = own_state(env)
    servers = [
        *field(read_json(os.path.join(project.root, ".mcp.json")), dict, "mcpServers"),
        *field(state, dict, "mcpServers"),
        *field(state, dict, "projects", project.root, "mcpServers"),
    ]
    return any("semble" in name.lower() for name in servers)


def _migrated(data: bytes, wants_class: bool) -> bytes:
    errors = "surrogateescape"
    try:
        text, encoding = text_and_encoding(data, errors)
        if text.encode(encoding, errors) != data:  # writing it back would change other bytes
            return data
    except UnicodeError:
        return data
    if not (span := frontmatter_span(text)):
        return data
    start, end = span
    front = text[start:end]
    if wants_class:
        front = re.sub(_EFFORT_LINE, _class_line, front, count=1)
    front = re.sub(_EFFORT_LINE, "", front)
    return (text[:start] + front + text[end:]).encode(encoding, errors)


def _class_line(effort_line: re.Match[str]) -> str:
    value, line_end = effort_line.groups()
    comment = re.search(_COMMENT, value)
    return f"{_CLASS_LINE}{comment[0] if comment else ''}{line_end}"
