"""Knowing a process again.

On Linux the start time is read from /proc, as ticks since a boot that is named too, which spares
the frequent commands psutil's import. Elsewhere psutil gives it.
"""

import functools
import os
import select
import time
from contextlib import ExitStack, suppress

from bridge.rules.processes import ProcessId

HAS_PROC = os.path.exists("/proc/self/stat")
_POLL_S = 0.02


def identify(pid: int) -> ProcessId | None:
    """The living process with this pid. A zombie is not living."""
    found = _inspect(pid)
    return found[0] if found else None


def is_alive(process: ProcessId) -> bool:
    return identify(process.pid) == process


def is_suspended(process: ProcessId) -> bool:
    return _inspect(process.pid) == (process, True)


def is_ancestor(pid: int) -> bool:
    import psutil

    return pid in [parent.pid for parent in psutil.Process().parents()]


@functools.cache
def namespace() -> str:
    """Where this process's pids have their meaning. Empty on a system that has only one such."""
    with suppress(OSError):
        return os.readlink("/proc/self/ns/pid")
    return ""


def can_see(pid_namespace: str) -> bool:
    """Whether a pid from there means the same process here."""
    return pid_namespace in ("", namespace())


def how_to_resume(pid: int) -> str:
    """The shell command that lets a suspended process go on."""
    return f"kill -CONT {pid}"


def wait_for_exit(process: ProcessId, timeout: float, pause_s: float = _POLL_S) -> bool:
    """Whether the process is gone within `timeout`. It need not be our child.

    Linux tells of an exit only once it has freed all that the process had, which takes 15 ms for
    `claude`. A look after each pause can know it sooner.
    """
    deadline, poller = time.monotonic() + timeout, select.poll()
    with ExitStack() as opened:
        with suppress(AttributeError, OSError):
            fd = getattr(os, "pidfd_open")(process.pid)  # noqa: B009 - Linux only
            opened.callback(os.close, fd)
            poller.register(fd, select.POLLIN)
        # Checked after opening, so that the descriptor is known to be this process's.
        while is_alive(process):
            if (left := deadline - time.monotonic()) <= 0:
                return False
            poller.poll(1000 * min(left, pause_s))
    return True


def _inspect(pid: int) -> tuple[ProcessId, bool] | None:
    """A living process's identity, and whether it is suspended."""
    return _inspect_by_proc(pid) if HAS_PROC else _inspect_by_psutil(pid)


def _inspect_by_proc(pid: int) -> tuple[ProcessId, bool] | None:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            # The name before the last bracket may hold any character.
            fields = file.read(4096).rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return None
    if not fields or fields[0] in b"ZX":
        return None
    return ProcessId(pid, boot(), float(fields[19])), fields[0] in b"Tt"


def _inspect_by_psutil(pid: int) -> tuple[ProcessId, bool] | None:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if (status := process.status()) != psutil.STATUS_ZOMBIE:
            # `create_time` moves when the clock is set; the time that psutil compares by doesn't.
            started = getattr(process, "_ident", (pid, None))[1] or process.create_time()
            return ProcessId(pid, "", started), status == psutil.STATUS_STOPPED
    return None


@functools.cache
def boot() -> str:
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id", "rb") as file:
        return file.read().decode().strip()
    return ""
