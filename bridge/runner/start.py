"""Starting a runner."""

from collections.abc import Mapping

from bridge.callers.caller import Caller
from bridge.rules.errors import Refused
from bridge.runner.presence import needs_runner
from bridge.store.config import MARKER_VARIABLE
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.rows import Handle
from bridge.system import detach, identity


def refuse_sandbox(env: Mapping[str, str]) -> None:
    """Claude Code's Bash sandbox ends all that a command started, when the command ends.

    A sandbox that the calling `claude` is inside too lasts as long as that does.
    """
    caller = env.get("CLAUDE_PID", "")
    if env.get("SANDBOX_RUNTIME") and not (
        caller.isdecimal() and identity.is_ancestor(int(caller))
    ):
        raise Refused(
            "sandboxed",
            "this command runs in Claude Code's Bash sandbox, where a worker would die with it",
            "exempt it in .claude/settings.json: "
            '{"sandbox": {"excludedCommands": ["phanes-bridge:*"]}}',
        )


def start_runner(ledger: Ledger, handle: Handle, env: Mapping[str, str], may_fork: bool) -> None:
    """Starting one too many is harmless: the second finds the lock held and leaves."""
    refuse_sandbox(env)
    project = ledger.project
    log = HandleFiles(project, handle).runner_log

    def main() -> None:
        from bridge.runner.loop import run

        run(Project(project.root), handle.id)

    # A fork saves an interpreter's start. But it would show an inherited marker for life, and be
    # ended with the worker that it came from.
    if may_fork and detach.CAN_FORK and MARKER_VARIABLE not in env:
        ledger.disconnect()
        detach.fork_detached(main, log)
    else:
        own = {**env, MARKER_VARIABLE: "runner"}
        detach.exec_detached("bridge.runner", [project.root, str(handle.id)], own, log)


def ensure_runner(caller: Caller, ledger: Ledger, handle: Handle) -> None:
    if needs_runner(ledger, handle.id):
        start_runner(ledger, handle, caller.env, caller.may_fork)
