"""The restrictions that rest on hooks: the user's guards, and an agent's tool patterns."""

import json
import os
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from bridge.claude.config.guard_scripts import STAY_IN_FOLDER, has_relative_path, unusable_files
from bridge.claude.config.search_paths import ROOT_FLAG, settings_folder
from bridge.claude.config.settings_files import scope_of, variables_in_force
from bridge.claude.launch.hook_protocol import guarding_settings
from bridge.claude.launch.meant_rules import root_above
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.model.hints import advise
from bridge.model.profile import Checked, Profile
from bridge.rules.tool_scopes import scopes_in
from bridge.store.rows import Handle
from bridge.system.python_command import python_command

_RUN_HOOK = "from bridge.hooks.tool_scopes import main; main()"


def settings_for(
    profile: Profile, checked: Checked, env: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    """Yield the settings that these restrictions need."""
    if scopes := scopes_in(checked.partial_tools):
        # A relative path starts at the agent's own project, or else in the worker's folder.
        file, home = profile.agent_file or "", scope_of(profile, env).home
        root = None if file.startswith(home + os.sep) else root_above(file, profile.cwd)
        given = json.dumps([scopes, root or profile.cwd])
        command = shlex.join([*python_command(_RUN_HOOK, isolated=True), given])
        yield guarding_settings(scopes, command)
    if not checked.takes_root and has_relative_path(checked.guards):
        yield STAY_IN_FOLDER


def missing_guard(handle: Handle, checked: Checked, env: Mapping[str, str]) -> Fault | None:
    """Return a fault if a guard lacks its program or script."""
    profile = handle.profile
    scope = scope_of(profile, env)
    project = settings_folder(scope) if checked.takes_root or scope.has(ROOT_FLAG) else scope.cwd
    found = next(unusable_files(checked.guards, project, variables_in_force(profile, env)), None)
    if not found:
        return None
    path, problem = found
    advice = "correct that or the hook"
    if project.startswith(path + " "):
        advice = "quote the variable in the hook's command"
    elif handle.worktree and path.startswith(project + os.sep) and not os.path.lexists(path):
        advice = "copy it there, and for new worktrees commit it or list it in .worktreeinclude"
    message = f"a guard hook can't start, since {path} {problem}"
    hint = advise(f"{advice}; then run {{}}", ["retry", handle.name])
    return Fault(ErrorCode.RESTRICTION_LOST, message, hint=hint)
