"""What the bridge adds to an invocation's settings: its guards, and its hooks for a turn."""

import shlex
import sys
from collections.abc import Mapping
from typing import Any

from bridge.claude.launch import hook_protocol, permissions
from bridge.store.config import MARKER_VARIABLE
from bridge.store.layout import HandleFiles
from bridge.store.project import Project
from bridge.store.rows import Handle
from bridge.system.detach import PACKAGE_HOME

# Isolated, so that nothing in the worker's folder or environment can stand in for our code.
_RUN_HOOK = (
    "import sys; sys.path.insert(0, sys.argv[1]); from bridge.hooks.main import main; main()"
)


def added_settings(
    project: Project, handle: Handle, turn: int | None, env: Mapping[str, str]
) -> list[dict[str, Any]]:
    profile = handle.profile
    layers = [permissions.own_rules(profile), permissions.guards(profile, project.root, env)]
    if turn is None:
        return layers
    home = PACKAGE_HOME
    hook = shlex.join(
        [sys.executable, "-I", "-c", _RUN_HOOK, home, project.root, env[MARKER_VARIABLE]]
    )
    inbox = shlex.quote(HandleFiles(project, handle).inbox(turn))
    # Only a budget needs a look at every step. Otherwise the shell alone sees that no message
    # waits.
    unless_idle = "" if handle.settings.budget else f"test -s {inbox} || exit 0; "
    layers.append(hook_protocol.after_step_settings(f"{unless_idle}exec {hook} step"))
    if profile.approvals:
        layers.append(
            hook_protocol.asking_settings(f"exec {hook} ask", handle.settings.approval_timeout)
        )
    return layers
