"""Opening the ledger for a command, which first recovers what dead runners have left."""

from collections.abc import Iterator
from contextlib import contextmanager

from bridge.model.codes import ErrorCode
from bridge.model.errors import StorageError
from bridge.runner.recovery import note_location, recover_orphans
from bridge.store.disk_full import check_room, make_room
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.system import identity, locks


@contextmanager
def open_ledger(project: Project, to_write: bool = False) -> Iterator[Ledger]:
    """Open the project's ledger, and settle the processes that have ended without a runner.

    Pass `to_write` from a command that changes the ledger. Recovery then waits for the write lock,
    as that command would anyway.
    """
    try:
        with Ledger(project) as ledger:
            make_room(project)
            recover_orphans(ledger, enforce=False, patient=to_write)
            yield ledger
    except StorageError as error:
        if error.code == ErrorCode.LEDGER_BUSY:
            raise _naming_the_holder(project, error) from error
        raise


def create_ledger(ledger: Ledger) -> None:
    """Create the ledger's file, if the project has none yet."""
    ledger.create()
    if ledger.location() is None:
        note_location(ledger)
        check_room(ledger.project)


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
