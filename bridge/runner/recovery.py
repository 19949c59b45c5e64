"""Recovering the work that dead runners have left. Nothing here launches anything."""

import os
from contextlib import suppress

from bridge.git.journal import recover
from bridge.invocation.kinds import supervised
from bridge.lifecycle import moved_project
from bridge.model.codes import ErrorCode
from bridge.model.errors import StorageError
from bridge.runner.liveness import has_runner, note_death, runner_is_at_work
from bridge.store import database, faults
from bridge.store.ledger import Ledger
from bridge.store.rows import Process
from bridge.supervision import watch
from bridge.supervision.process import is_running

# How long a look waits to settle an orphan. If another holds the write lock, a later look does it.
_LOOK_PATIENCE_S = 0.5


def note_location(ledger: Ledger) -> None:
    with ledger.write() as tx:
        moved_project.settle_in(tx)


def recover_orphans(ledger: Ledger, enforce: bool, patient: bool) -> None:
    """What can't be put right now is left for later, and keeps no command from working."""
    ledger.unsettled = {}
    if os.path.exists(os.path.join(ledger.project.snapshots, "journal")):
        with suppress(OSError):
            recover(ledger.project.snapshots)  # an `undo` or a `merge` was killed
    with ledger.patience(database.PATIENCE_S if patient else _LOOK_PATIENCE_S):
        try:
            if ledger.has_moved():
                note_location(ledger)
        except StorageError:
            if patient:  # in a copy, a command that went on would signal the original's processes
                raise
            return
        for process in ledger.running_processes():
            try:
                _recover_one(ledger, process, enforce)
            except (StorageError, OSError) as error:
                fault = error if isinstance(error, StorageError) else faults.file_fault(error)
                if fault.code == ErrorCode.LEDGER_BUSY and patient:
                    raise
                if fault.code == ErrorCode.LEDGER_BUSY:
                    return
                ledger.unsettled[process.handle_id] = fault


def _recover_one(ledger: Ledger, process: Process, enforce: bool) -> None:
    """Settle it if it has ended with no runner to see it.

    With `enforce`, end it if it is overdue.
    """
    running = is_running(ledger, process)
    if running and not enforce:
        return
    handle = ledger.handle(process.handle_id)
    if runner_is_at_work(ledger.project, handle):
        return
    if handle.runner_pid is not None and not has_runner(ledger.project, handle.id):
        with ledger.write() as tx:
            if not has_runner(ledger.project, handle.id):
                note_death(tx, handle.id)
    if running:
        watch.enforce(supervised(ledger, process))
    else:
        supervised(ledger, process).settle(watched=False)
