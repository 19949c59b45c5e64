"""Starting a runner."""

from collections.abc import Mapping

from bridge.callers.caller import Caller
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.runner.liveness import needs_runner
from bridge.store.config import MARKER_VARIABLE
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle
from bridge.system import detach, identity


def refuse_sandbox(env: Mapping[str, str]) -> None:
    """Refuse to run in Claude Code's Bash sandbox, which ends all that a command has started.

    A sandbox that also contains the calling `claude` is accepted, because it lasts as long as that
    does.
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


def start_runner(ledger: Ledger, handle: Handle, env: Mapping[str, str]) -> None:
    """Start a runner for the handle.

    A second one is harmless: it finds the lock held, and exits.
    """
    refuse_sandbox(env)
    log = HandleFiles(ledger.project, handle).runner_log
    args = [ledger.project.root, str(handle.id)]
    detach.exec_detached("bridge.runner", args, {**env, MARKER_VARIABLE: "runner"}, log)


def ensure_runner(caller: Caller, ledger: Ledger, handle: Handle) -> None:
    if needs_runner(ledger, handle.id):
        start_runner(ledger, handle, caller.env)
