"""What Linux says about the boot and the namespaces that give pids and clocks their meaning.

psutil has none of this. Other systems lack these files, and every answer here is then neutral.
"""

import functools
import os
import time
from contextlib import suppress
from pathlib import Path


@functools.cache
def boot_id() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""


@functools.cache
def pid_namespace() -> str:
    with suppress(OSError):
        return os.readlink("/proc/self/ns/pid")
    return ""


def can_see(namespace: str) -> bool:
    """True if a pid from that pid namespace means the same process here."""
    return namespace in ("", pid_namespace())


def can_signal_listed_pids() -> bool:
    """False in a pid namespace that shows another one's /proc, where the pids mean other things."""
    with suppress(OSError):
        return os.readlink("/proc/self") == str(os.getpid())
    return True


@functools.cache
def clock_offset(clock: str) -> float:
    """Return how far our time namespace has shifted the `monotonic` or the `boottime` clock."""
    with suppress(OSError):
        for line in Path("/proc/self/timens_offsets").read_text().splitlines():
            name, seconds, nanoseconds = line.split()
            if name == clock:
                return int(seconds) + int(nanoseconds) / 1e9
    return 0.0


def steady_clock() -> float:
    """Read a clock that never jumps, stops in sleep, and is the same in every time namespace."""
    return time.monotonic() - clock_offset("monotonic")
