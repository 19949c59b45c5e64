"""Finding, measuring and ending the processes that descend from a worker."""

import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import psutil

from bridge.rules.processes import ProcessId
from bridge.rules.text import mend
from bridge.system.identity import HAS_PROC, identify, is_alive, is_suspended, wait_for_exit

_GRACE_S = 2.0
_KILL_ROUNDS = 20
_PR_SET_CHILD_SUBREAPER = 36
# On macOS, psutil can raise SystemError for the environment of a process that is exiting.
_UNREADABLE = (psutil.Error, OSError, SystemError)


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
    for process, _ in _born_since(since):
        if value := _marker_of(process, variable):
            yield process, value


def adopt_orphans() -> None:
    """Become the parent of each descendant that loses its own, where the system offers that."""
    if sys.platform == "linux":
        with suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class Tree(NamedTuple):
    """A process and all that descends from it, which carries `variable` with this `value`."""

    root: ProcessId
    variable: str
    value: str
    adopter: ProcessId | None = None
    """The root's parent, which adopts orphans."""
    seen: frozenset[ProcessId] = frozenset()

    def members(self) -> set[ProcessId]:
        """A descendant may have shed the marker or its parent. One that has another marker and
        no parent in the tree, such as the runner of another project, is on its own.
        """
        born = dict(_born_since(self.root))
        holders = self._orphan_holders()  # after the listing, so that it holds for all of that
        found = set()
        for process, parent in born.items():
            marker = _marker_of(process, self.variable)
            known = not marker and (parent in holders or process in self.seen)
            if known or marker == self.value or process == self.root:
                found.add(process)
        while True:
            pids = {member.pid for member in found}
            children = {process for process, parent in born.items() if parent in pids}
            if children <= found:
                return {member for member in found if member.pid != os.getpid()}
            found |= children

    def _orphan_holders(self) -> set[int]:
        """The adopter, and the root for as long as it is dying and has not handed them over.

        Once the root is gone, a working adopter ends the orphans itself and starts other work,
        which nobody else can tell from them.
        """
        if self.adopter is None or not is_alive(self.adopter):
            return set()
        is_ours = self.adopter.pid == os.getpid()
        if not (is_ours or is_alive(self.root) or is_suspended(self.adopter)):
            return set()
        with suppress(*_UNREADABLE):
            if psutil.Process(self.root.pid).ppid() == self.adopter.pid:
                return {self.adopter.pid, self.root.pid}
        return {self.adopter.pid}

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


def _born_since(first: ProcessId) -> Iterator[tuple[ProcessId, int]]:
    """Each living process that is no older than `first`, with its parent's pid."""
    for pid in psutil.pids():
        found = identify(pid)
        if found and found.boot == first.boot and found.started >= first.started:
            with suppress(*_UNREADABLE):
                yield found, psutil.Process(pid).ppid()


def _marker_of(process: ProcessId, variable: str) -> str | None:
    with suppress(*_UNREADABLE):
        facts = psutil.Process(process.pid)
        if facts.uids().real == os.getuid():
            return facts.environ().get(variable)
    return None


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
    deadline = time.monotonic() + _GRACE_S
    return all(wait_for_exit(p, max(deadline - time.monotonic(), 0)) for p in processes)


def _send(process: ProcessId, number: int) -> None:
    """Signal the process, unless it is gone or its pid has passed to another."""
    # In a namespace that shows another's /proc, the pids that we read are not those we signal.
    pids_agree = not HAS_PROC or os.readlink("/proc/self") == str(os.getpid())
    if pids_agree and is_alive(process):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(process.pid, number)
