"""Starting a runner."""

import gc
import os
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module

from bridge.callers.caller import Caller
from bridge.git.locate import find_root
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.runner.liveness import needs_runner
from bridge.store.config import MARKER_VARIABLE
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle
from bridge.system import detach, identity

_standby: list[detach.Standby] = []


def refuse_sandbox(env: Mapping[str, str]) -> None:
    """Claude Code's Bash sandbox ends all that a command started, when the command ends.

    A sandbox that the calling `claude` is inside too lasts as long as that does.
    """
    caller = env.get("CLAUDE_PID", "")
    if env.get("SANDBOX_RUNTIME") and not (
        caller.isdecimal() and identity.is_ancestor(int(caller))
    ):
        raise Refused(
            ErrorCode.SANDBOXED,
            "this command runs in Claude Code's Bash sandbox, where a worker would die with it",
            "exempt it in .claude/settings.json: "
            '{"sandbox": {"excludedCommands": ["phanes-bridge:*"]}}',
        )


def stand_by() -> None:
    """Fork a runner ahead of its turn, to save an interpreter's start and its imports.

    It is for the command line alone, which has one thread, and whose environment is its caller's.
    """
    # A fork would show an inherited marker for life, and be ended with the worker it came from.
    if detach.CAN_FORK and MARKER_VARIABLE not in os.environ:
        with suppress(OSError):
            in_repository = find_root(os.getcwd()) is not None
            _standby.append(detach.Standby(lambda: _load_runner(in_repository)))


def stand_down() -> None:
    if _standby:
        _standby.pop().leave()


def _load_runner(in_repository: bool) -> detach.Main:
    from bridge.runner.loop import main

    if in_repository:
        import_module("bridge.git.snapshots")  # the first is taken before the launch
    gc.freeze()
    gc.enable()  # the command line has held it off for the imports
    return main


def start_runner(ledger: Ledger, handle: Handle, env: Mapping[str, str]) -> None:
    """Starting one too many is harmless: the second finds the lock held and leaves."""
    refuse_sandbox(env)
    log = HandleFiles(ledger.project, handle).runner_log
    args = [ledger.project.root, str(handle.id)]
    if not (_standby and _standby.pop().start(args, log)):
        detach.exec_detached("bridge.runner", args, {**env, MARKER_VARIABLE: "runner"}, log)


def ensure_runner(caller: Caller, ledger: Ledger, handle: Handle) -> None:
    if needs_runner(ledger, handle.id):
        start_runner(ledger, handle, caller.env)
