"""Knowing whether a handle has a runner, and starting one."""

from collections.abc import Mapping

from bridge.store.layout import HandleFiles, lock_path
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle
from bridge.store.settings import MARKER_VARIABLE
from bridge.system import detach, locks


def has_runner(ledger: Ledger, handle_id: int) -> bool:
    """Call inside a transaction. Runners take and release their lock inside one too, so none
    can leave just as a turn arrives, and this probe can't make a new one think it is second.
    """
    return locks.is_held(lock_path(ledger.project, handle_id))


def needs_runner(ledger: Ledger, handle_id: int) -> bool:
    """Call inside a transaction, and `start_runner` after it."""
    return ledger.has_work(handle_id) and not has_runner(ledger, handle_id)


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
