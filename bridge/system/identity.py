"""Recognising a process again. Pids are reused, so its boot and its start time must match too."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from bridge.model.processes import ProcessId
from bridge.system.namespaces import boot_id, clock_offset

if TYPE_CHECKING:  # Most commands look at no process, so each function imports psutil itself.
    import psutil

_POLL_S = 0.01
# Linux rounds a start time to 0.01 s, and two time namespaces may round it differently.
_START_TOLERANCE_S = 0.015
# A start from before a time namespace's boot is negative, which Linux reports modulo 2^64 ns.
_WRAP_S = 2**64 / 1e9


class Entry(NamedTuple):
    """What the system's table of processes says about one process."""

    id: ProcessId
    parent: int
    is_dead: bool
    """True for a zombie, and for a process whose main thread has exited."""
    is_suspended: bool


def look_up(process: ProcessId) -> Entry | None:
    """Return the entry of this very process, even if it is a zombie."""
    entry = _entry(process.pid) if process.boot == boot_id() else None
    return entry if entry and abs(entry.id.started - process.started) < _START_TOLERANCE_S else None


def identify(pid: int) -> ProcessId | None:
    """Return the identity of the living process with this pid, if there is one."""
    entry = _entry(pid)
    return entry.id if entry and not entry.is_dead else None


def is_alive(process: ProcessId) -> bool:
    entry = look_up(process)
    return entry is not None and not entry.is_dead


def is_suspended(process: ProcessId) -> bool:
    entry = look_up(process)
    return entry is not None and entry.is_suspended


def is_ancestor(pid: int) -> bool:
    return pid in [one.pid for one in ancestry(os.getppid())]


def ancestry(pid: int) -> list[ProcessId]:
    """Return a living process and its ancestors, nearest first."""
    import psutil

    with suppress(psutil.Error, OverflowError):
        process = psutil.Process(pid)
        return list(filter(None, (identify(one.pid) for one in [process, *process.parents()])))
    return []


def how_to_resume(pid: int) -> str:
    """Return the shell command that lets a suspended process continue."""
    return f"kill -CONT {pid}"


def wait_for_exit(process: ProcessId, timeout: float, pause_s: float = _POLL_S) -> bool:
    """Return True if the process is gone within `timeout`. It need not be our child."""
    deadline = time.monotonic() + timeout
    while is_alive(process):
        if (left := deadline - time.monotonic()) <= 0:
            return False
        time.sleep(min(left, pause_s))
    return True


def born_since(first: ProcessId) -> Iterator[Entry]:
    """Yield each living process that is no older than `first`."""
    import psutil

    if first.boot != boot_id():
        return
    for pid in psutil.pids():
        entry = _entry(pid, born_after=first.started - _START_TOLERANCE_S)
        if entry and not entry.is_dead:
            yield entry


def environment_of(process: ProcessId) -> dict[str, str]:
    """Return the environment of one of our user's processes. It is empty if it can't be read.

    macOS hides that of the programs in /bin and /usr/bin.
    """
    import psutil

    # On macOS, psutil can raise SystemError for the environment of a process that is exiting.
    with suppress(psutil.Error, OSError, SystemError):
        found = psutil.Process(process.pid)
        if found.uids().real == os.getuid():
            return found.environ()
    return {}


def session_of(process: ProcessId) -> int | None:
    """Return the id of a process's session, which holds its whole process group too."""
    with suppress(OSError):
        return os.getsid(process.pid)
    return None


def later_commands(parent: ProcessId) -> Iterator[str]:
    """Yield the command line of each child of `parent` that is no older than this process."""
    import psutil

    us = identify(os.getpid())
    for entry in born_since(us) if us else ():
        if entry.parent == parent.pid:
            with suppress(psutil.Error, OSError, SystemError):
                yield " ".join(psutil.Process(entry.id.pid).cmdline())


def _entry(pid: int, born_after: float = -math.inf) -> Entry | None:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if (started := _start_time(process)) <= born_after:
            return None
        with process.oneshot():
            status = process.status()
            return Entry(
                ProcessId(pid, boot_id(), started),
                process.ppid(),
                is_dead=status in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD),
                is_suspended=status in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP),
            )
    return None


def _start_time(process: "psutil.Process") -> float:
    # `create_time` moves when the wall clock is set. The time by which psutil itself compares
    # processes does not, but it has no public name.
    started: float | None = getattr(process, "_ident", (0, None))[1]
    if started is None:
        started = process.create_time()
    if started > _WRAP_S / 2:
        started -= _WRAP_S
    return started - clock_offset("boottime")
