"""Measuring the CPU and memory that the processes of a tree use."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import psutil

from bridge.model.processes import ProcessId
from bridge.system.identity import is_suspended
from bridge.system.tree import Tree
from bridge.util.text import replace_surrogates


@dataclass(frozen=True)
class ProcessFacts:
    pid: int
    name: str
    depth: int
    started: float
    """The start time in seconds, from an origin that depends on the system."""
    suspended: bool
    cpu_percent: float
    memory_bytes: int


def open_files(pid: int) -> list[str]:
    with suppress(psutil.Error, OSError):
        return [file.path for file in psutil.Process(pid).open_files()]
    return []


def measure(tree: Tree, sample_s: float) -> list[ProcessFacts]:
    """Return the tree's members, parents first, with the CPU that each used during the sample."""
    processes: dict[int, tuple[ProcessId, psutil.Process, int]] = {}
    for member in sorted(tree.members(), key=lambda member: (member != tree.root, member.pid)):
        with suppress(psutil.Error):
            process = psutil.Process(member.pid)
            process.cpu_percent()
            processes[member.pid] = member, process, process.ppid()
    time.sleep(sample_s if processes else 0)

    def walk(pid: int, depth: int) -> Iterator[ProcessFacts]:
        member, process, _ = processes[pid]
        with suppress(psutil.Error):
            use = process.cpu_percent(), process.memory_info().rss
            name = replace_surrogates(process.name())
            yield ProcessFacts(pid, name, depth, member.started, is_suspended(member), *use)
        for child, (_, _, parent) in processes.items():
            if parent == pid:
                yield from walk(child, depth + 1)

    tops = [pid for pid, (_, _, parent) in processes.items() if parent not in processes]
    return [facts for pid in tops for facts in walk(pid, 0)]
