"""Finding, measuring and ending the processes that descend from a worker."""

import os
import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import psutil

from bridge.rules.processes import ProcessId
from bridge.rules.text import mend
from bridge.system.identity import identify, is_alive, is_suspended, wait_for_exit

GRACE_S = 2.0
_KILL_ROUNDS = 20


@dataclass(frozen=True)
class ProcessFacts:
    pid: int
    name: str
    depth: int
    started: float
    """Comparable between processes, in no particular unit."""
    suspended: bool
    cpu_percent: float
    memory_bytes: int


def marked(variable: str, since: ProcessId) -> Iterator[tuple[ProcessId, str]]:
    """Our user's processes, born no earlier than `since`, that carry `variable`; and its value."""
    for pid in psutil.pids():
        found = identify(pid)
        if not found or found.boot != since.boot or found.started < since.started:
            continue
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.uids().real == os.getuid() and (value := process.environ().get(variable)):
                yield found, value


class Tree(NamedTuple):
    """A process and all that descends from it, which carries `variable` with this `value`."""

    root: ProcessId
    variable: str
    value: str

    def members(self) -> set[ProcessId]:
        """The root, those with its marker, and the descendants of both, which may have shed it."""
        found = {
            process for process, mark in marked(self.variable, self.root) if mark == self.value
        }
        if is_alive(self.root):
            found.add(self.root)
        for member in list(found):
            with suppress(psutil.Error):
                children = psutil.Process(member.pid).children(recursive=True)
                found.update(filter(None, (identify(child.pid) for child in children)))
        return {member for member in found if member.pid != os.getpid()}

    def end_root(self) -> None:
        """INT, which lets `claude` write its usage, then TERM, then KILL."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            if _signal_and_wait([self.root], number):
                return

    def end(self) -> None:
        """End the root, then the rest: TERM, and KILL until none forks anew."""
        # Listed first: once the root is gone, one that has shed the marker can't be traced to it.
        living = self.members() if is_alive(self.root) else set()
        self.end_root()
        for number in (signal.SIGTERM, *[signal.SIGKILL] * _KILL_ROUNDS):
            living = set(filter(is_alive, living)) | self.members()
            if not living:
                return
            if not _signal_and_wait(living, number) and number == signal.SIGKILL:
                return  # stuck in the kernel, or not ours to signal: `doctor` lists it

    def measure(self, sample_s: float) -> list[ProcessFacts]:
        """The members in order of descent, with the CPU that each used during the sample."""
        return _measure(self.members(), self.root, sample_s)


def _measure(members: set[ProcessId], first: ProcessId, sample_s: float) -> list[ProcessFacts]:
    processes: dict[int, tuple[ProcessId, psutil.Process, int]] = {}
    for member in sorted(members, key=lambda member: (member != first, member.pid)):
        with suppress(psutil.Error):
            process = psutil.Process(member.pid)
            process.cpu_percent()
            processes[member.pid] = member, process, process.ppid()
    time.sleep(sample_s if processes else 0)

    def walk(pid: int, depth: int) -> Iterator[ProcessFacts]:
        member, process, _ = processes[pid]
        with suppress(psutil.Error):
            use = process.cpu_percent(), process.memory_info().rss
            name = mend(process.name())
            yield ProcessFacts(pid, name, depth, member.started, is_suspended(member), *use)
        for child, (_, _, parent) in processes.items():
            if parent == pid:
                yield from walk(child, depth + 1)

    tops = [pid for pid, (_, _, parent) in processes.items() if parent not in processes]
    return [facts for pid in tops for facts in walk(pid, 0)]


def _signal_and_wait(processes: Iterable[ProcessId], number: int) -> bool:
    for process in processes:
        _send(process, number)
        _send(process, signal.SIGCONT)  # a suspended process acts on no signal but KILL
    deadline = time.monotonic() + GRACE_S
    return all(wait_for_exit(p, max(deadline - time.monotonic(), 0)) for p in processes)


def _send(process: ProcessId, number: int) -> None:
    """Signal the process, unless it is gone or its pid has passed to another."""
    if is_alive(process):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(process.pid, number)
