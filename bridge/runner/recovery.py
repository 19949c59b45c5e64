"""Using the ledger with the work of dead runners put right: on opening it, and while polling it.

Nothing here launches anything.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from bridge.invocation.process import is_running
from bridge.rules.errors import StorageError
from bridge.runner.presence import has_runner, note_death
from bridge.store import faults
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.system import identity, locks

# How long a look waits to settle an orphan. If another holds the write lock, a later look does it.
_LOOK_PATIENCE_S = 0.5
_RECOVER_EVERY_S = 0.5
_PAUSES_A_POLL = 10
_SHORTEST_PAUSE_S = 0.001


@contextmanager
def open_ledger(project: Project, to_write: bool = False) -> Iterator[Ledger]:
    """`to_write` is for the commands that change it, and so wait for another writer anyway."""
    try:
        with Ledger(project) as ledger:
            if to_write:
                _recover(ledger, enforce=False)
            else:
                _recover_unless_busy(ledger, enforce=False)
            yield ledger
    except StorageError as error:
        if error.code == faults.BUSY:
            raise _naming_the_holder(project, error) from error
        raise


def polls(
    ledger: Ledger, bound: float, pause_s: float = 0.01, enforce: bool = False
) -> Iterator[None]:
    """Yields at once, at each commit, and after every few pauses, for `bound` seconds.

    With `enforce`, it also ends the orphans that their runner would have ended, to free their
    slots.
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
            _recover_unless_busy(ledger, enforce)
            recovered = now
        next_poll = min(now + _PAUSES_A_POLL * pause_s, started + bound)
        # The longer the wait has been, the less a millisecond more matters.
        pause = min(max((now - started) / 200, _SHORTEST_PAUSE_S), pause_s)
        while time.monotonic() < next_poll and ledger.revision() == seen:
            time.sleep(pause_s if enforce else pause)


def _recover_unless_busy(ledger: Ledger, enforce: bool) -> None:
    try:
        with ledger.patience(_LOOK_PATIENCE_S):
            _recover(ledger, enforce)
    except StorageError as error:
        if error.code != faults.BUSY:
            raise


def _recover(ledger: Ledger, enforce: bool) -> None:
    """Settle every invocation that has ended with no runner to see it."""
    for invocation in ledger.in_flight():
        running = is_running(invocation)
        if (running and not enforce) or has_runner(ledger.project, invocation.handle_id):
            continue
        if ledger.handle(invocation.handle_id).runner_pid is not None:
            with ledger.write() as tx:
                if not has_runner(ledger.project, invocation.handle_id):
                    note_death(tx, invocation.handle_id)
        # Imported only when needed, for the frequent commands' sake.
        from bridge.invocation import settle, watch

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
