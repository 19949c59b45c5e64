"""Builds what the bridge adds to an invocation's settings: permission rules, and hooks."""

import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from bridge.claude.config import fingerprint
from bridge.claude.config.search_paths import root_flags
from bridge.claude.config.settings_files import layers_of, merge, scope_of
from bridge.claude.launch import hook_protocol, permissions, system_prompt
from bridge.claude.launch.flags import by_name
from bridge.claude.launch.meant_rules import with_meant_rules
from bridge.claude.launch.rule_syntax import with_safe_spellings
from bridge.claude.launch.worktree_rules import with_copied_rules
from bridge.claude.transcript.entries import field
from bridge.git.locate import find_root
from bridge.invocation.memo import Memo
from bridge.invocation.worktree_guards import worktree_guards
from bridge.model.profile import AgentLimits, Checked, Profile
from bridge.store.config import MARKER_VARIABLE
from bridge.store.layout import HandleFiles
from bridge.store.project import Project
from bridge.store.rows import Handle
from bridge.system.python_command import python_command
from bridge.tracking.repositories import worktree_path

_RUN_HOOK = "from bridge.hooks.main import main; main()"


def profile_to_launch(project: Project, handle: Handle, env: Mapping[str, str]) -> Profile:
    """Return the handle's profile with the deny rules that were meant, also for its worktree."""
    profile = with_meant_rules(handle.profile, env)
    if not handle.worktree:
        return profile
    checkout = find_root(project.root) or project.root
    worktree, layers = worktree_path(project, handle.worktree), layers_of(handle.profile, env)
    return with_copied_rules(profile, checkout, worktree, env, layers)


def with_checked_limits(profile: Profile, checked: Checked) -> Profile:
    """Return the profile with the limits that `claude` would not apply by itself.

    It reads an agent's `maxTurns` and `permissionMode` only for a subagent. A flag beats them.
    It never reads the patterns in an agent's `tools`, so a hook applies those.
    """
    limits, flags = checked.agent_limits or AgentLimits(), profile.flags
    if limits.max_turns and "--max-turns" not in by_name(flags):
        flags = [*flags, "--max-turns", str(limits.max_turns)]
    settings = profile.claude_settings
    if checked.guards or checked.partial_tools:
        from bridge.invocation import guard_hooks

        settings = merge([settings, *guard_hooks.settings_for(profile, checked, os.environ)])
    return profile._replace(
        claude_settings=settings,
        flags=[*project_flags(profile, checked), *flags],
        permission_mode=profile.permission_mode or limits.permission_mode,
        disallow=tuple(dict.fromkeys([*profile.disallow, *checked.carried])),
    )


def project_flags(profile: Profile, checked: Checked | None) -> list[str]:
    """Return the flags that give a worker in a subfolder the project's settings."""
    return root_flags(scope_of(profile, os.environ)) if checked and checked.takes_root else []


def system_prompt_flags(folder: str, profile: Profile, checked: Checked) -> Sequence[str]:
    """Return the flags that make a resumed session send the system prompt as it is now."""
    checksum = system_prompt.prompt_checksum(profile, checked.agent_checksum)
    if checksum == system_prompt.recorded_checksum(profile):
        return ()
    release = fingerprint.checksum(fingerprint.file_facts(profile.claude))
    memo = Memo(folder, "records-prompts", release)
    if (records := memo.answer()) is None:
        memo.keep(records := system_prompt.records_prompts(profile.claude, os.environ))
    # Without an answer, `claude` at worst refuses the flag, which beats sending the wrong prompt.
    return () if records is False else system_prompt.SEND_AFRESH


def added_settings(
    project: Project,
    handle: Handle,
    profile: Profile,
    turn: int | None,
    env: Mapping[str, str],
    has_budget: bool,
) -> list[dict[str, Any]]:
    layers = [permissions.own_rules(profile), permissions.guards(profile, project.root, env)]
    layers.append(worktree_guards(project, handle, env))
    denied = [rule for layer in layers for rule in field(layer, list, "permissions", "deny")]
    layers.append({"permissions": {"deny": with_safe_spellings(denied)}})
    if turn is None:
        return layers
    python = python_command(_RUN_HOOK, isolated=True)
    hook = shlex.join([*python, project.root, env[MARKER_VARIABLE]])
    inbox = shlex.quote(HandleFiles(project, handle).inbox(turn))
    # A budget must be checked at every step. Without one, the hook's shell exits before it
    # starts Python, unless a message is waiting.
    unless_idle = "" if has_budget else f"test -s {inbox} || exit 0; "
    layers.append(hook_protocol.after_step_settings(f"{unless_idle}exec {hook} step"))
    if profile.approvals:
        layers.append(
            hook_protocol.asking_settings(f"exec {hook} ask", handle.settings.approval_timeout)
        )
    return layers
