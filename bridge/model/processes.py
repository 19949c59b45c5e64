"""The identity of a process. Pids are reused, so it includes the boot and the start time."""

from typing import NamedTuple


class ProcessId(NamedTuple):
    pid: int
    boot: str
    started: float
