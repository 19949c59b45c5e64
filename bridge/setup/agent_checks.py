"""Checks that `claude` loads a project's agent files, and that they keep Phanes's rules."""

import os
from collections.abc import Iterator, Mapping

from bridge.claude.config.agent_files import AgentFile, frontmatter_span, list_agents, read_agent
from bridge.claude.config.settings_files import LOADING_VARIABLES
from bridge.claude.launch.command import find_claude, without_parent
from bridge.claude.launch.inspection import misspellings
from bridge.claude.launch.preflight import BUILT_IN, PROJECT_ONLY, Loaded, Preflight
from bridge.model.errors import BridgeError
from bridge.model.findings import Finding, Level
from bridge.model.hints import to_run
from bridge.phanes import roster
from bridge.store.config import load_settings
from bridge.store.project import Project

Problem = tuple[str, str]
"""A description of what is wrong, and its fix."""

_NOT_LOADED = "Claude Code does not load it"
_UNPARSED = (
    "it can't parse the frontmatter, or refuses a value or the file's size",
    "quote each value or write it as a block after a `|`, and save it with LF and no BOM",
)
_CUT_SHORT = (
    "a --- inside the frontmatter ends it early, so Claude Code ignores the keys after it",
    "take those dashes out",
)


def check(project: Project, cwd: str, env: Mapping[str, str]) -> Iterator[Finding]:
    listing, agents = list_agents(roster.agents_folder(project)), []
    for link in listing.loops:
        message = "it is a link back to a folder that holds it"
        yield Finding(Level.WARNING, "agents", message, "remove the link", project.shown(link))
    for path in listing.paths:
        try:
            agent = read_agent(path)
        except OSError as error:
            problem = f"it can't be read: {error.strerror}", "fix it, or remove it"
            yield _fault(project, path, problem)
            continue
        if agent.name or not os.path.basename(path).lower().startswith("readme"):
            agents.append(agent)
    if agents:
        yield from _loading(project, agents, _preflight(project, cwd, env))
    yield from roster.check(project, agents, env)


def _preflight(project: Project, cwd: str, env: Mapping[str, str]) -> Preflight | None:
    try:
        claude = find_claude(load_settings(project, env).claude, cwd, env)
    except BridgeError:
        return None
    # Leave out this shell's variables and the user's own agents, which could hide a broken file.
    kept = {name: value for name, value in env.items() if name not in LOADING_VARIABLES}
    return Preflight(claude, project.root, without_parent(kept), PROJECT_ONLY)


def _loading(
    project: Project, agents: list[AgentFile], preflight: Preflight | None
) -> Iterator[Finding]:
    loaded = preflight.ask() if preflight else None
    if preflight and loaded:
        skipped = _skipped(agents, loaded, preflight)
    else:
        message = "could not ask claude which agents it loads"
        yield Finding(Level.WARNING, "agents", message, project.worded(to_run("doctor")))
        skipped = {agent.path for agent in agents if _evident_cause(agent)}
    first_of: dict[str, str] = {}
    for agent in agents:
        if agent.path in skipped:
            cause, fix = _evident_cause(agent) or _UNPARSED
            yield _fault(project, agent.path, (f"{_NOT_LOADED}: {cause}", fix))
        elif agent.cut_short:
            yield _fault(project, agent.path, _CUT_SHORT)
        if typos := misspellings(agent):
            shown = project.shown(agent.path)
            yield Finding(Level.FAULT, "agents", "; ".join(typos), "correct the spelling", shown)
        if agent.name and first_of.setdefault(agent.name, agent.path) != agent.path:
            twin = project.shown(first_of[agent.name])
            yield _fault(project, agent.path, (f"{twin} has the same name", "rename one"))


def _skipped(agents: list[AgentFile], loaded: Loaded, preflight: Preflight) -> set[str]:
    """Return the paths of the agent files that `claude` does not load.

    `claude` lists names and not files, so a file whose name is ambiguous is tested alone.
    """
    others = loaded.agents.keys() - {agent.name for agent in agents} - set(BUILT_IN)
    has_unknown_name = any(":" not in name for name in others)

    def loads(agent: AgentFile) -> bool:
        if agent.name not in loaded.agents:
            return has_unknown_name and preflight.loads_alone(agent.path)
        return agent.name not in BUILT_IN or preflight.loads_alone(agent.path)

    return {agent.path for agent in agents if not loads(agent)}


def _evident_cause(agent: AgentFile) -> Problem | None:
    """Return a visible reason why `claude` would skip this file, since `claude` gives none."""
    if agent.encoding != "utf-8":
        return f"it is saved as {agent.encoding.upper()}", "save it as UTF-8"
    if not agent.text.startswith("---"):
        return "it does not start with frontmatter", "put `---`, name and description at its top"
    if not frontmatter_span(agent.text):
        return "the frontmatter is not closed", "end it with a line of ---"
    for key in ("name", "description"):
        if not agent.fields.get(key):
            return f"it has no {key}", f"add `{key}:`, in lower case"
    return None


def _fault(project: Project, path: str, problem: Problem) -> Finding:
    return Finding(Level.FAULT, "agents", *problem, project.shown(path))
