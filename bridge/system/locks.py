"""A lock that the kernel releases when its holder dies, however it dies.

A holder takes the file exclusively, and `is_held` shares it for an instant. So `acquire` can tell
a holder from a mere look, and waits for the look to end.
"""

import fcntl
import os
import time
from contextlib import suppress
from typing import Self

_POLL_S = 0.005


class Lock:
    """A held lock. `with` releases it, and no program that we start inherits it."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def release(self) -> None:
        # Closing alone would leave it held by a child that another thread has just forked.
        fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        os.close(self._descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def acquire(path: str, wait: float = 0) -> Lock | None:
    """Take the lock, or return None if another process still holds it after `wait` seconds.

    Don't delete a file that may be locked again: two processes could lock two files of one name.
    """
    deadline = time.monotonic() + wait
    while (lock := _try_to_lock(path, fcntl.LOCK_EX)) is None:
        if time.monotonic() >= deadline and is_held(path):
            return None
        time.sleep(_POLL_S)
    return lock


def is_held(path: str) -> bool:
    if not os.path.exists(path):
        return False
    if (shared := _try_to_lock(path, fcntl.LOCK_SH)) is None:
        return True
    shared.release()
    return False


def _try_to_lock(path: str, mode: int) -> Lock | None:
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return Lock(descriptor)


def writer_of(path: str) -> int | None:
    """Return the pid that holds a write lock on part of the file. Only Linux tells this.

    Asking through the file itself would drop this process's own locks on it.
    """
    with suppress(OSError, ValueError), open("/proc/locks", encoding="ascii") as table:
        inode = os.stat(path).st_ino
        for line in table:
            *_, access, pid, file, _, _ = line.split()
            if access == "WRITE" and file.endswith(f":{inode}") and "->" not in line:
                return int(pid) if int(pid) > 0 else None
    return None
