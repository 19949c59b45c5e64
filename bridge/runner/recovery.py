"""Recovering the work that dead runners have left. Nothing here launches anything."""

import os
from contextlib import suppress

from bridge.model.codes import ErrorCode
from bridge.model.errors import StorageError
from bridge.runner.liveness import has_runner, note_death, runner_is_at_work
from bridge.store import database, faults
from bridge.store.ledger import Ledger
from bridge.store.rows import Process
from bridge.supervision.process import is_running

# How long a reading command waits for the write lock. After that, a later command settles instead.
_LOOK_PATIENCE_S = 0.5


def note_location(ledger: Ledger) -> None:
    from bridge.lifecycle import moved_project

    with ledger.write() as tx:
        moved_project.record_location(tx)


def recover_orphans(ledger: Ledger, enforce: bool, patient: bool) -> None:
    """Settle the processes that have no working runner.

    A failure here is left for a later command.
    """
    ledger.unsettled = {}
    if os.path.exists(os.path.join(ledger.project.snapshots, "journal")):
        from bridge.git.journal import recover

        with suppress(OSError):
            recover(ledger.project.snapshots)  # an `undo` or a `merge` was killed
    with ledger.patience(database.PATIENCE_S if patient else _LOOK_PATIENCE_S):
        try:
            if ledger.has_moved():
                note_location(ledger)
        except StorageError:
            if patient:  # in a copied project, going on would signal the original's processes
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
    """Settle a process that has exited without a runner. With `enforce`, end an overdue one."""
    running = is_running(ledger, process)
    if running and not enforce:
        return
    handle = ledger.handle(process.handle_id)
    # Its runner may have settled it and left since it was listed.
    if runner_is_at_work(ledger.project, handle) or ledger.fresh(process).ended_at is not None:
        return
    if handle.runner_pid is not None and not has_runner(ledger.project, handle.id):
        with ledger.write() as tx:
            if not has_runner(ledger.project, handle.id):
                note_death(tx, handle.id)
    # This loads all that settles a turn, which a command needs only after a runner's death.
    from bridge.invocation.kinds import supervised
    from bridge.supervision import watch

    if running:
        watch.enforce(supervised(ledger, process))
    else:
        supervised(ledger, process).settle(watched=False)
