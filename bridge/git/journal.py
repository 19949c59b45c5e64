"""Change files all or not at all, using only renames.

The renames are written to a journal first, and the journal is deleted after the last rename. A
command that finds a journal while nobody holds the lock rolls the renames back. No step overwrites
a file.
"""

import json
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from bridge.git.errors import InTheWay, TooSlow
from bridge.git.locate import file_mark
from bridge.git.snapshot_store import read
from bridge.system import locks
from bridge.util.atomic_write import write_whole


class Plan(NamedTuple):
    removals: list[tuple[str, str]]
    """Renames from the user's tree to the saved work."""
    folders: list[tuple[str, int]]
    """The folders to create, with their permissions."""
    arrivals: list[tuple[str, str]]
    """Renames from the staging folder to the user's tree."""


def staging(store: str) -> str:
    """Return the folder in which the holder of the lock prepares new files."""
    return os.path.join(store, "staging")


def is_open(store: str) -> bool:
    """True while a command's renames are under way, or were left half done."""
    return os.path.exists(_journal(store))


def recover(store: str) -> None:
    """Roll back an undo or a merge that was killed. A running one is left to finish."""
    if not is_open(store):
        return
    store = os.path.realpath(store)
    with suppress(TooSlow), _lock(store, deadline=0):
        _clean_up(store)


@contextmanager
def exclusive(store: str, deadline: float) -> Iterator[None]:
    """Hold the lock that `apply_plan` needs. An unfinished plan is rolled back first."""
    with _signals_as_errors(), _lock(store, deadline):
        _clean_up(store)
        try:
            yield
        finally:
            _clean_up(store)


class _Signalled(BaseException):
    """A signal has asked this process to end."""


@contextmanager
def _signals_as_errors() -> Iterator[None]:
    """Let TERM and HUP unwind the block, as INT does, before they end the process."""
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # a second signal must not interrupt the rollback
            raise _Signalled

    is_main = threading.current_thread() is threading.main_thread()
    fatal = (signal.SIGTERM, signal.SIGHUP) if is_main else ()
    caught = [number for number in fatal if signal.getsignal(number) is signal.SIG_DFL]
    try:
        for number in caught:
            signal.signal(number, unwind)
        yield
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def apply_plan(store: str, plan: Plan, last_step: Callable[[], None]) -> None:
    """Make the renames, and then call `last_step`. If that raises, they are rolled back too."""

    def relative(path: str) -> str:
        return os.path.relpath(path, store)

    record = (
        [(relative(place), relative(saved)) for place, saved in plan.removals],
        [relative(folder) for folder, _ in plan.folders],
        [(relative(new), relative(place), file_mark(new)) for new, place in plan.arrivals],
    )
    write_whole(_journal(store), json.dumps(record).encode())
    for place, saved in plan.removals:
        os.makedirs(os.path.dirname(saved), exist_ok=True)
        os.rename(place, saved)
    for folder, mode in plan.folders:
        os.mkdir(folder, mode)
    for new, place in plan.arrivals:
        if os.path.lexists(place):
            raise InTheWay([place])
        os.rename(new, place)
    last_step()
    os.unlink(_journal(store))


def _clean_up(store: str) -> None:
    if is_open(store):
        _roll_back(store)
        os.unlink(_journal(store))
    shutil.rmtree(staging(store), ignore_errors=True)


def _roll_back(store: str) -> None:
    """Reverse the journal's renames. Each step checks the disk, so it is safe to repeat."""

    def full(path: str) -> str:
        return os.path.normpath(os.path.join(store, path))

    removals, folders, arrivals = read(_journal(store))
    for new, place, mark in arrivals:
        if not os.path.lexists(full(new)) and file_mark(full(place)) == mark:
            os.rename(full(place), full(new))
    for folder in reversed(folders):
        if os.path.realpath(full(folder)) == full(folder):  # a link may still be in its place
            with suppress(OSError):
                os.rmdir(full(folder))
    for place, saved in reversed(removals):
        # If someone has used its place meanwhile, the earlier file stays where it was saved.
        is_free = os.path.isdir(os.path.dirname(full(place))) and not os.path.lexists(full(place))
        if is_free and os.path.lexists(full(saved)):
            os.rename(full(saved), full(place))


def _journal(store: str) -> str:
    return os.path.join(store, "journal")


def _lock(store: str, deadline: float) -> locks.Lock:
    os.makedirs(store, mode=0o700, exist_ok=True)
    lock = locks.acquire(os.path.join(store, "lock"), wait=deadline - time.monotonic())
    if lock is None:
        raise TooSlow("another undo or merge is still running")
    return lock
