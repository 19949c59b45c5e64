"""What the system's table of processes says of a pid.

On Linux it is read from /proc, since importing psutil would slow every launch. Elsewhere psutil
reads it.
"""

import os
from contextlib import suppress
from typing import NamedTuple

HAS_PROC = os.path.exists("/proc/self/stat")


class Entry(NamedTuple):
    parent: int
    started: float
    """In no particular unit, by a clock that is never set."""
    dead: bool
    """It is a zombie, or on the way to being one."""
    suspended: bool


def pids() -> list[int]:
    if HAS_PROC:
        return [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    import psutil

    return psutil.pids()


def entry(pid: int) -> Entry | None:
    return _entry_by_proc(pid) if HAS_PROC else _entry_by_psutil(pid)


def variable(pid: int, name: str) -> str | None:
    """Its value in the environment of one of our user's processes."""
    return _variable_by_proc(pid, name) if HAS_PROC else _variable_by_psutil(pid, name)


def _entry_by_proc(pid: int) -> Entry | None:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            # The name before the last bracket may hold any character.
            fields = file.read(4096).rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return None
    if not fields:
        return None
    return Entry(int(fields[1]), float(fields[19]), fields[0] in b"ZX", fields[0] in b"Tt")


def _variable_by_proc(pid: int, name: str) -> str | None:
    with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
        if os.fstat(file.fileno()).st_uid == os.getuid():
            pairs = (pair.partition("=") for pair in os.fsdecode(file.read()).split("\0"))
            return next((value for key, _, value in pairs if key == name), None)
    return None


def _entry_by_psutil(pid: int) -> Entry | None:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        status = process.status()
        # `create_time` moves when the clock is set; the time that psutil compares by doesn't.
        started = getattr(process, "_ident", (pid, None))[1] or process.create_time()
        dead, suspended = status == psutil.STATUS_ZOMBIE, status == psutil.STATUS_STOPPED
        return Entry(process.ppid(), started, dead, suspended)
    return None


def _variable_by_psutil(pid: int, name: str) -> str | None:
    import psutil

    # On macOS, it can raise SystemError for the environment of a process that is exiting.
    with suppress(psutil.Error, OSError, SystemError):
        process = psutil.Process(pid)
        if process.uids().real == os.getuid():
            return process.environ().get(name)
    return None
