"""Knowing a process again: by its pid, its start time, and the boot that this counts from."""

import functools
import os
import select
import time
from contextlib import ExitStack, suppress

from bridge.model.processes import ProcessId
from bridge.system import table

_POLL_S = 0.02


def identify(pid: int) -> ProcessId | None:
    """The living process with this pid. A zombie is not living."""
    found = table.entry(pid)
    return ProcessId(pid, boot(), found.started) if found and not found.dead else None


def is_alive(process: ProcessId) -> bool:
    return identify(process.pid) == process


def is_suspended(process: ProcessId) -> bool:
    found = table.entry(process.pid)
    return bool(found and found.suspended and is_alive(process))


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


@functools.cache
def boot() -> str:
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id", "rb") as file:
        return file.read().decode().strip()
    return ""
