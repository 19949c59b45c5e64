"""Starting a runner."""

from collections.abc import Mapping

from bridge.caller import Caller
from bridge.runner.presence import needs_runner
from bridge.store.config import MARKER_VARIABLE
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle
from bridge.system import detach


def start_runner(ledger: Ledger, handle: Handle, env: Mapping[str, str], may_fork: bool) -> None:
    """Starting one too many is harmless: the second finds the lock held and leaves."""
    project = ledger.project
    log = HandleFiles(project, handle).runner_log

    def main() -> None:
        from bridge.runner.loop import run

        run(project, handle.id)

    # A fork saves an interpreter's start. But it would show an inherited marker for life, and be
    # ended with the worker that it came from.
    if may_fork and detach.CAN_FORK and MARKER_VARIABLE not in env:
        ledger.disconnect()
        detach.fork_detached(main, log)
    else:
        unmarked = {name: value for name, value in env.items() if name != MARKER_VARIABLE}
        detach.exec_detached("bridge.runner", [project.root, str(handle.id)], unmarked, log)


def ensure_runner(caller: Caller, ledger: Ledger, handle: Handle) -> None:
    if needs_runner(ledger, handle.id):
        start_runner(ledger, handle, caller.env, caller.may_fork)
