"""Using the ledger with the work of dead runners put right: on opening it, and while polling it.

Nothing here launches anything.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from bridge.git.journal import recover
from bridge.invocation import settle, watch
from bridge.invocation.process import is_running
from bridge.lifecycle import moved_project
from bridge.model.codes import ErrorCode
from bridge.model.errors import StorageError
from bridge.runner.liveness import has_runner, note_death, runner_is_at_work
from bridge.store import database, faults
from bridge.store.disk_full import check_room, make_room
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.rows import Invocation
from bridge.system import identity, locks

# How long a look waits to settle an orphan. If another holds the write lock, a later look does it.
_LOOK_PATIENCE_S = 0.5
_RECOVER_EVERY_S = 0.5
_PAUSES_A_POLL = 10
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.003, 0.01


@contextmanager
def open_ledger(project: Project, to_write: bool = False) -> Iterator[Ledger]:
    """`to_write` is for the commands that change it, and so wait for another writer anyway."""
    try:
        with Ledger(project) as ledger:
            make_room(project)
            _recover(ledger, enforce=False, patient=to_write)
            yield ledger
    except StorageError as error:
        if error.code == ErrorCode.LEDGER_BUSY:
            raise _naming_the_holder(project, error) from error
        raise


def create_ledger(ledger: Ledger) -> None:
    """Make its file, if the project has none yet."""
    ledger.create()
    if ledger.location() is None:
        _settle_in(ledger)
        check_room(ledger.project)


def _settle_in(ledger: Ledger) -> None:
    with ledger.write() as tx:
        moved_project.settle_in(tx)


def polls(ledger: Ledger, bound: float, pause_s: float | None = None) -> Iterator[None]:
    """Yields at once, at each commit, and after every few pauses, for `bound` seconds.

    Meanwhile it does what dead and suspended runners can't, so that their slots come free.
    """
    started = recovered = time.monotonic()
    while True:
        seen = ledger.revision()
        yield
        now = time.monotonic()
        if now >= started + bound:
            return
        ledger.check_in_place()
        if now >= recovered + _RECOVER_EVERY_S:
            _recover(ledger, enforce=True, patient=False)
            recovered = now
        next_poll = min(now + _PAUSES_A_POLL * (pause_s or _LONGEST_PAUSE_S), started + bound)
        # The longer the wait has been, the less a millisecond more matters.
        pause = pause_s or min(max((now - started) / 200, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)
        while time.monotonic() < next_poll and ledger.revision() == seen:
            time.sleep(pause)


def _recover(ledger: Ledger, enforce: bool, patient: bool) -> None:
    """What can't be put right now is left for later, and keeps no command from working."""
    ledger.unsettled = {}
    if os.path.exists(os.path.join(ledger.project.snapshots, "journal")):
        with suppress(OSError):
            recover(ledger.project.snapshots)  # an `undo` or a `merge` was killed
    with ledger.patience(database.PATIENCE_S if patient else _LOOK_PATIENCE_S):
        try:
            if ledger.has_moved():
                _settle_in(ledger)
        except StorageError:
            if patient:  # in a copy, a command that went on would signal the original's processes
                raise
            return
        for invocation in ledger.in_flight():
            try:
                _recover_one(ledger, invocation, enforce)
            except (StorageError, OSError) as error:
                fault = error if isinstance(error, StorageError) else faults.file_fault(error)
                if fault.code == ErrorCode.LEDGER_BUSY and patient:
                    raise
                if fault.code == ErrorCode.LEDGER_BUSY:
                    return
                ledger.unsettled[invocation.handle_id] = fault


def _recover_one(ledger: Ledger, invocation: Invocation, enforce: bool) -> None:
    """Settle it if it has ended with no runner to see it.

    With `enforce`, end it if it is overdue.
    """
    running = is_running(ledger, invocation)
    if running and not enforce:
        return
    handle = ledger.handle(invocation.handle_id)
    if runner_is_at_work(ledger.project, handle):
        return
    if handle.runner_pid is not None and not has_runner(ledger.project, handle.id):
        with ledger.write() as tx:
            if not has_runner(ledger.project, handle.id):
                note_death(tx, handle.id)
    if running:
        watch.enforce(ledger, invocation)
    else:
        settle.settle(ledger, invocation, watched=False)


def _naming_the_holder(project: Project, error: StorageError) -> StorageError:
    pid = locks.writer_of(f"{project.ledger}-shm")
    if (holder := identity.identify(pid) if pid else None) is None:
        return error
    if identity.is_suspended(holder):
        message = f"{error.message} by pid {pid}, which is suspended"
        hint = f"run `{identity.how_to_resume(holder.pid)}`, then the command again"
    else:
        message = f"{error.message} by pid {pid}"
        hint = f"let pid {pid} finish, or end it; then run the command again"
    return StorageError(error.code, message, hint)
