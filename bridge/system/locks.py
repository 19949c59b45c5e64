"""A lock that the kernel releases when its holder dies, however it dies.

A holder takes the file exclusively. A probe shares it for an instant, so a taker can tell the two
apart, and outwaits a probe.
"""

import fcntl
import os
import time
from contextlib import suppress

_PROBE_S = 0.002


class Lock:
    """No `exec` inherits it. Its file is never deleted: two could then lock two of one name."""

    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_CLOEXEC, 0o600)

    def _take(self, how: int) -> bool:
        try:
            fcntl.flock(self._fd, how)
        except BlockingIOError:
            os.close(self._fd)
            return False
        return True

    def release(self) -> None:
        # Closing alone would leave it held by a child that another thread has just forked.
        fcntl.flock(self._fd, fcntl.LOCK_UN)
        os.close(self._fd)


def acquire(path: str, wait: bool = False) -> Lock | None:
    """None if another holds it, unless we `wait` for that one."""
    while True:
        lock = Lock(path)
        if lock._take(fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB):
            return lock
        if is_held(path):
            return None
        time.sleep(_PROBE_S)


def is_held(path: str) -> bool:
    if not os.path.exists(path):
        return False
    probe = Lock(path)
    if not probe._take(fcntl.LOCK_SH | fcntl.LOCK_NB):
        return True
    probe.release()
    return False


def writer_of(path: str) -> int | None:
    """The pid that holds a write lock on a part of that file, where the system tells: on Linux.

    Asking through the file itself would drop this process's own locks on it.
    """
    with suppress(OSError, ValueError), open("/proc/locks", encoding="ascii") as table:
        inode = os.stat(path).st_ino
        for line in table:
            *_, access, pid, file, _, _ = line.split()
            if access == "WRITE" and file.endswith(f":{inode}") and "->" not in line:
                return int(pid) if int(pid) > 0 else None
    return None
