"""Finds problems with a profile's agent and settings, by comparing their files with what `claude`
says it has loaded.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from bridge.claude.config.agent_files import AgentFile
from bridge.claude.config.agent_search import INLINE, definitions, plugin_definitions
from bridge.claude.config.read_file import read_object
from bridge.claude.config.search_paths import Scope, settings_paths
from bridge.claude.config.settings_files import given_settings, scope_of
from bridge.claude.launch.preflight import BUILT_IN, GIVEN, Loaded, Preflight
from bridge.claude.transcript.entries import field
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.profile import Profile
from bridge.util.text import one_line

_RULE_WIDTH = 80
_MISPLACED_BANS = (
    "deny",
    "disallowedTools",
    "permission.deny",
    "Permissions.deny",
    "permissions.disallowedTools",
)


class Inspection(NamedTuple):
    """What a preflight found out about a profile's agent and settings."""

    answered: bool
    """True if `claude` answered. Otherwise the other fields come from the files alone."""
    agent: AgentFile | None
    """The definition that loads, or that would load if it were valid."""
    own_file: str | None
    """The agent's path.

    It is None for an inline agent, and for a plugin's agent, whose folder changes with each update.
    """
    agent_missing: bool = False
    agent_unread: bool = False
    """True if the agent loads, but from a place that the bridge doesn't know."""
    agent_misread: bool = False
    """True if the agent loads without some of its keys, so that it may have every tool."""
    refusal: str | None = None
    """Why `claude` would drop the caller's own `--settings`."""
    warnings: tuple[TurnWarning, ...] = ()


def inspect(profile: Profile, env: Mapping[str, str]) -> Inspection:
    """Ask `claude` what it loads for a profile, and report what is missing or ignored."""
    preflight, scope = Preflight.of(profile, env), scope_of(profile, env)
    loaded = preflight.ask()
    found = Inspection(bool(loaded), None, None)
    if profile.agent:
        found = _inspect_agent(profile.agent, scope, preflight, loaded)
    if found.agent and (typos := found.agent.misspelt_keys):
        warning = TurnWarning(WarningCode.AGENT_MISREAD, f"{found.agent.path}: {'; '.join(typos)}")
        found = found._replace(warnings=(warning,))
    if not loaded:
        return found
    warnings = found.warnings + tuple(
        TurnWarning(WarningCode.SETTINGS_IGNORED, f"{path}: {problem}; correct it")
        for path, problem in settings_problems(loaded, scope, given_settings(profile))
    )
    refusal = None if "flagSettings" in loaded.sources else loaded.errors.get(GIVEN)
    return found._replace(refusal=refusal, warnings=warnings)


def settings_problems(
    loaded: Loaded, scope: Scope, given: Mapping[str, Any]
) -> Iterator[tuple[str, str]]:
    """Yield the path and the cause for each settings file that is not fully applied."""
    for path, error in loaded.errors.items():
        yield path, f"claude ignores it, or a part of it, because of {error}"
    # claude drops a rule that it can't parse without an error, so the rules are compared.
    policy = loaded.sources.get("policySettings", {})
    locked = policy.get("allowManagedPermissionRulesOnly")
    counting = [policy] if locked else list(loaded.sources.values())
    in_force = {rule for settings in counting for rule in _bans(settings)}
    if locked:  # the caller's deny rules are also on the command line, where they still hold
        in_force.update(field(given, list, "permissions", "deny"))
    cause = ", since managed settings allow only their own" if locked else ""
    written = {path: read_object(path) for path in settings_paths(scope)}
    for path, settings in {**written, GIVEN: given}.items():
        lost = [rule for rule in _bans(settings) if rule not in in_force]
        if lost and path not in loaded.errors:
            yield path, f"claude does not apply its rule {one_line(lost[0], _RULE_WIDTH)}{cause}"
        for keys in _MISPLACED_BANS:
            if field(settings, list, *keys.split(".")):
                yield (
                    path,
                    f"claude does not read `{keys}`, as deny rules belong in `permissions.deny`",
                )


def _bans(settings: Mapping[str, Any]) -> Iterator[str]:
    for kind in ("deny", "ask"):
        yield from map(str, field(settings, list, "permissions", kind))


def _inspect_agent(
    wanted: str, scope: Scope, preflight: Preflight, loaded: Loaded | None
) -> Inspection:
    name = _full_name(wanted, loaded) if loaded else None
    own = definitions(name or wanted, scope)
    found = own if own or wanted in BUILT_IN else plugin_definitions(name or wanted, scope)
    agent = found[0] if found else None
    if loaded and name and agent and agent.path != INLINE:
        agent = _in_force(found, name, loaded, preflight)
    description = loaded.agents[name] if loaded and name else ""
    return Inspection(
        answered=bool(loaded),
        agent=agent,
        own_file=agent.path if agent and own and agent.path != INLINE else None,
        agent_missing=bool(loaded) and not name,
        agent_unread=bool(name) and not agent and name not in BUILT_IN,
        agent_misread=bool(agent and name and _misread(agent, description)),
    )


def _misread(agent: AgentFile, description: str) -> bool:
    """True if `claude` loaded the agent without all of its frontmatter.

    A plugin's agent whose frontmatter can't be parsed still loads, with a default description.
    """
    is_stock = re.fullmatch(r"Agent from .+ plugin", description)
    return agent.cut_short or bool(is_stock and agent.fields.get("description"))


def _full_name(name: str, loaded: Loaded) -> str | None:
    """Return the name under which `claude` lists an agent, which may have a plugin's prefix."""
    if name in loaded.agents:
        return name
    return next((full for full in loaded.agents if full.endswith(f":{name}")), None)


def _in_force(
    found: list[AgentFile], name: str, loaded: Loaded, preflight: Preflight
) -> AgentFile | None:
    """Work out which of several files with the same agent name `claude` has loaded.

    `claude` reports the agent's description, but not its path.
    """
    if len(found) == 1 and name not in BUILT_IN:
        return found[0]
    alike = [agent for agent in found if agent.fields.get("description") == loaded.agents[name]]
    if len(alike) == 1:
        return alike[0]
    return next((agent for agent in alike or found if preflight.loads_alone(agent.path)), None)
