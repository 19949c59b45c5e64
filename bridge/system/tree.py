"""Finding, measuring and ending the processes that descend from a worker."""

import os
import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import psutil

from bridge.rules.text import mend
from bridge.system.identity import ProcessId, identify, is_alive, is_suspended, send, wait_for_exit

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


def family(root: ProcessId, variable: str, value: str) -> set[ProcessId]:
    """`root`, those that carry its marker, and the descendants of both, which may have shed it."""
    members = {process for process, mark in marked(variable, root) if mark == value}
    if is_alive(root):
        members.add(root)
    for member in list(members):
        with suppress(psutil.Error):
            children = psutil.Process(member.pid).children(recursive=True)
            members.update(filter(None, (identify(child.pid) for child in children)))
    return {member for member in members if member.pid != os.getpid()}


def interrupt(process: ProcessId) -> None:
    """End one process: INT, which lets `claude` write its usage, then TERM, then KILL."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
        if _signal_and_wait([process], number):
            return


def end_family(root: ProcessId, variable: str, value: str, known: Iterable[ProcessId] = ()) -> None:
    """End the family and the `known` members of it: TERM, then KILL until none forks anew."""
    living = set(known)
    for number in (signal.SIGTERM, *[signal.SIGKILL] * _KILL_ROUNDS):
        living = set(filter(is_alive, living)) | family(root, variable, value)
        if not living:
            return
        if not _signal_and_wait(living, number) and number == signal.SIGKILL:
            return  # stuck in the kernel, or not ours to signal: `doctor` lists it


def measure(members: set[ProcessId], first: ProcessId, sample_s: float) -> list[ProcessFacts]:
    """The members as a tree, `first` on top, with the CPU that each used during the sample."""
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
        send(process, number)
        send(process, signal.SIGCONT)  # a suspended process acts on no signal but KILL
    deadline = time.monotonic() + GRACE_S
    return all(wait_for_exit(p, max(deadline - time.monotonic(), 0)) for p in processes)
