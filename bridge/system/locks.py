"""A lock that the kernel releases when its holder dies, however it dies."""

import fcntl
import os


def acquire(path: str) -> int | None:
    """A descriptor that holds the lock, or None if another holds it. No `exec` inherits it.

    The file is never deleted: two processes could then lock two files of one name.
    """
    fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_CLOEXEC, 0o600)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(fd)
        return None
    return fd


def release(fd: int) -> None:
    # Closing alone would leave it held by a child that another thread has just forked.
    fcntl.flock(fd, fcntl.LOCK_UN)
    os.close(fd)


def is_held(path: str) -> bool:
    """Probes by taking the lock for an instant, so callers must keep takers out meanwhile."""
    fd = acquire(path)
    if fd is not None:
        release(fd)
    return fd is None
