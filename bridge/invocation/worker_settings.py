"""Builds what the bridge adds to an invocation's settings: permission rules, and hooks."""

import shlex
from collections.abc import Mapping
from typing import Any

from bridge.claude.config.settings_files import layers_of
from bridge.claude.launch import hook_protocol, permissions
from bridge.claude.launch.worktree_rules import with_copied_rules
from bridge.git.locate import find_root
from bridge.invocation.worktree_guards import worktree_guards
from bridge.model.profile import Profile
from bridge.store.config import MARKER_VARIABLE
from bridge.store.layout import HandleFiles
from bridge.store.project import Project
from bridge.store.rows import Handle
from bridge.system.python_command import python_command
from bridge.tracking.repositories import worktree_path

_RUN_HOOK = "from bridge.hooks.main import main; main()"


def profile_to_launch(project: Project, handle: Handle, env: Mapping[str, str]) -> Profile:
    """Return the handle's profile, with the project's deny rules repeated for its worktree."""
    if not handle.worktree:
        return handle.profile
    checkout = find_root(project.root) or project.root
    worktree, layers = worktree_path(project, handle.worktree), layers_of(handle.profile, env)
    return with_copied_rules(handle.profile, checkout, worktree, env, layers)


def added_settings(
    project: Project, handle: Handle, profile: Profile, turn: int | None, env: Mapping[str, str]
) -> list[dict[str, Any]]:
    layers = [permissions.own_rules(profile), permissions.guards(profile, project.root, env)]
    layers.append(worktree_guards(project, handle, env))
    if turn is None:
        return layers
    python = python_command(_RUN_HOOK, isolated=True)
    hook = shlex.join([*python, project.root, env[MARKER_VARIABLE]])
    inbox = shlex.quote(HandleFiles(project, handle).inbox(turn))
    # A budget must be checked at every step. Without one, the hook's shell exits before it
    # starts Python, unless a message is waiting.
    unless_idle = "" if handle.settings.budget else f"test -s {inbox} || exit 0; "
    layers.append(hook_protocol.after_step_settings(f"{unless_idle}exec {hook} step"))
    if profile.approvals:
        layers.append(
            hook_protocol.asking_settings(f"exec {hook} ask", handle.settings.approval_timeout)
        )
    return layers
