"""Telling whether a handle has a runner. A runner holds the handle's lock while it lives."""

from bridge.model import events
from bridge.store.layout import lock_path
from bridge.store.ledger import Transaction
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle
from bridge.system import identity, locks


def has_runner(project: Project, handle_id: int) -> bool:
    return locks.is_held(lock_path(project, handle_id))


def runner_is_suspended(handle: Handle) -> bool:
    return handle.runner is not None and identity.is_suspended(handle.runner)


def runner_is_at_work(project: Project, handle: Handle) -> bool:
    return has_runner(project, handle.id) and not runner_is_suspended(handle)


def needs_runner(ledger: Reader, handle_id: int) -> bool:
    """True if the handle has work and no runner. Ask during or after the commit of that work.

    A runner releases its lock inside a transaction in which it saw no work, so it can't leave just
    as a turn arrives.
    """
    return ledger.has_work(handle_id) and not has_runner(ledger.project, handle_id)


def note_death(tx: Transaction, handle_id: int) -> None:
    """Log the death of the handle's last runner, if it died. No other runner may hold the lock."""
    handle = tx.handle(handle_id)
    if handle.runner_pid is not None:
        tx.log(handle.id, events.RunnerDied(handle.runner_pid))
        tx.update(handle, runner_pid=None)
