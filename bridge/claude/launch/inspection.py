"""Finds problems with a profile's agent and settings, by comparing their files with what `claude`
says it has loaded.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from bridge.claude.config.agent_files import AgentFile
from bridge.claude.config.agent_limits import limits_of
from bridge.claude.config.agent_search import (
    INLINE,
    definitions,
    definitions_below,
    plugin_definitions,
)
from bridge.claude.config.guard_scripts import guards_of
from bridge.claude.config.search_paths import Scope, skipped_settings
from bridge.claude.config.settings_files import GUARD_EVENTS, layers_of, scope_of
from bridge.claude.launch.hook_support import hook_switch_in
from bridge.claude.launch.preflight import BUILT_IN, GIVEN, Loaded, Preflight
from bridge.claude.launch.settings_check import Lost, check_restrictions, ignored_files
from bridge.claude.launch.subfolder import lost_restrictions, skip_warnings
from bridge.claude.launch.tool_names import tool_meant_by
from bridge.claude.launch.trial_start import plugin_folders
from bridge.claude.launch.warnings import own_state
from bridge.claude.transcript.entries import field
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.profile import Checked, Profile
from bridge.rules.tool_scopes import scopes_in, unlimitable

# Without one of these keys, a worker has more tools, or another model or effort, than was meant.
_WEIGHTY_KEYS = {
    *("tools", "disallowedtools", "permissionmode", "maxturns", "hooks", "isolation"),
    *("model", "effort_class"),
}
_RESTRICTING_MODES = {"plan": "plan", "readonly": "plan", "dontask": "dontAsk"}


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
    """True if the agent loads from a file that the bridge can't read, as in a zipped plugin."""
    agent_unwatched: bool = False
    """True if the agent's file is not in a place that the fingerprint covers."""
    agent_misread: bool = False
    """True if the agent loads without some of its keys, so that it may have every tool."""
    refusal: str | None = None
    """Why `claude` would drop the caller's own `--settings`."""
    warnings: tuple[TurnWarning, ...] = ()
    lost: tuple[Lost, ...] = ()
    """The restrictions in the settings and in the agent's file that would not hold."""
    carried: tuple[str, ...] = ()
    takes_root: bool = False
    guards: tuple[str, ...] = ()

    def verdict(self, fingerprint: int) -> Checked:
        agent = self.agent
        limits = limits_of(agent) if agent else None
        checksum = agent.checksum if agent else None
        model = agent.fields.get("model") if agent else None
        return Checked(
            fingerprint,
            self.warnings,
            checksum,
            limits,
            model,
            self.carried,
            self.takes_root,
            self.guards,
        )

    @property
    def may_be_kept(self) -> bool:
        """True if a later turn may rely on this, for as long as the fingerprint is the same."""
        is_unsure = self.agent_missing or self.agent_unread or self.agent_unwatched
        return self.answered and not (self.lost or is_unsure)


def inspect(profile: Profile, env: Mapping[str, str]) -> Inspection:
    """Ask `claude` what it loads for a profile, and report what is missing or ignored."""
    preflight, scope = Preflight.of(profile, env), scope_of(profile, env)
    loaded = preflight.ask()
    found = Inspection(bool(loaded), None, None)
    if profile.agent:
        found = _inspect_agent(profile.agent, scope, preflight, loaded)
    takes_root = loaded.took_root if loaded else bool(preflight.root)
    skipped = [] if takes_root else skipped_settings(scope)
    lost, carried = check_restrictions(preflight, loaded, scope, skipped)
    lost += lost_restrictions(skipped, scope)
    warnings = [] if lost else list(skip_warnings(skipped, scope))
    if found.agent and not found.agent_missing:
        lost += [Lost(found.agent.path, cause) for cause in _lost_keys(found, scope, preflight.env)]
        if found.agent_misread:
            message = f"claude reads only a part of the frontmatter of {found.agent.path}"
            warnings.append(TurnWarning(WarningCode.AGENT_MISREAD, message))
    hooks_off = hook_switch_in(loaded, profile, env)
    if hooks_off:
        lost += _lost_without_hooks(profile, found.agent, hooks_off)
    refusal = None
    if loaded:
        warnings += [
            TurnWarning(WarningCode.SETTINGS_IGNORED, f"{path}: {problem}; correct it")
            for path, problem in ignored_files(loaded)
        ]
        refusal = None if "flagSettings" in loaded.sources else loaded.errors.get(GIVEN)
    layers = list(loaded.sources.values()) if loaded else layers_of(profile, env)
    return found._replace(
        guards=() if hooks_off else guards_of(layers, found.agent),
        refusal=refusal,
        warnings=tuple(warnings),
        lost=tuple(lost),
        carried=carried,
        takes_root=takes_root,
    )


def _lost_without_hooks(profile: Profile, agent: AgentFile | None, reason: str) -> Iterator[Lost]:
    """Yield the restrictions that were given to this very worker, and that only a hook can keep."""
    limits, no_guard = limits_of(agent), f"claude would not run its guard hook, since {reason}"
    if any(field(profile.claude_settings, list, "hooks", event) for event in GUARD_EVENTS):
        yield Lost(GIVEN, no_guard)
    if agent and limits.has_guard_hook:
        yield Lost(agent.path, no_guard)
    if agent and (scopes := scopes_in(limits.tools or ())):
        cause = (
            f"it would have all of {', '.join(scopes)}, since its patterns need a hook and {reason}"
        )
        yield Lost(agent.path, cause)


def _lost_keys(found: Inspection, scope: Scope, env: Mapping[str, str]) -> Iterator[str]:
    """Yield why a key of the agent's file that matters would have no effect."""
    assert found.agent
    if typos := misspellings(found.agent):
        yield "; ".join(typos)
    if found.agent_misread and found.agent.fields.keys() & _WEIGHTY_KEYS:
        yield "claude reads only a part of its frontmatter; quote its values, and take any --- out"
    limits = limits_of(found.agent)
    for tool in unlimitable(scopes_in(limits.tools or ())):
        yield f"claude gives it all of {tool}, so write {tool} without a pattern, or leave it out"
    if not limits.has_guard_hook or found.agent.path == INLINE:
        return
    if not found.own_file:
        yield "claude runs no hooks of a plugin's agent, so move them to its hooks/hooks.json"
    elif not found.own_file.startswith(scope.home + os.sep) and not _is_trusted(scope, env):
        yield "claude runs its hooks only in a trusted folder, so trust this one in `claude`"


def misspellings(agent: AgentFile) -> list[str]:
    """Return a message for each limit that `claude` passes over, because of its key or value."""
    limits, found = limits_of(agent), agent.misspelt_keys
    for rule in limits.disallowed:
        if tool := tool_meant_by(rule):
            found.append(f"`disallowedTools` has {rule}, so write {tool}")
    mode = agent.fields.get("permissionmode", "")
    if (meant := _RESTRICTING_MODES.get(re.sub("[^a-z]", "", mode.lower()), mode)) != mode:
        found.append(f"`permissionMode` is {mode}, so write {meant}")
    if agent.fields.get("maxturns") not in (None, "", "null") and not limits.max_turns:
        found.append("`maxTurns` must be a whole number, 1 or more")
    return found


def _is_trusted(scope: Scope, env: Mapping[str, str]) -> bool:
    projects = field(own_state(env), dict, "projects")
    folders = [scope.cwd, *map(str, Path(scope.cwd).parents)]
    return any(field(projects, bool, folder, "hasTrustDialogAccepted") for folder in folders)


def _inspect_agent(
    wanted: str, scope: Scope, preflight: Preflight, loaded: Loaded | None
) -> Inspection:
    name = _full_name(wanted, loaded) if loaded else None
    own = definitions(name or wanted, scope)
    found = own if own or wanted in BUILT_IN else plugin_definitions(name or wanted, scope)
    is_unwatched = False
    if name and ":" in name and not found:
        folders = plugin_folders(preflight, name.partition(":")[0])
        found = [agent for folder in folders for agent in definitions_below(folder, name)]
        is_unwatched = True
    agent = found[0] if found else None
    if loaded and name and agent and agent.path != INLINE:
        agent = _in_force(found, name, loaded, preflight)
    description = loaded.agents[name] if loaded and name else ""
    return Inspection(
        answered=bool(loaded),
        agent=agent,
        own_file=agent.path if agent and own and agent.path != INLINE else None,
        agent_missing=bool(loaded) and not name,
        agent_unread=bool(name and not agent and (":" in name or not preflight.is_built_in(name))),
        agent_unwatched=is_unwatched,
        agent_misread=bool(agent and (name or not loaded) and _misread(agent, description)),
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
