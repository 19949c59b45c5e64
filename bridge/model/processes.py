"""A process, as it is known again: by pid and start time, since pids are reused."""

from typing import NamedTuple


class ProcessId(NamedTuple):
    pid: int
    boot: str
    started: float
