"""Finding and ending the processes that descend from a worker."""

import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from bridge.model.processes import ProcessId
from bridge.system import table
from bridge.system.identity import boot, is_alive, is_suspended, wait_for_exit

_GRACE_S = 2.0
_KILL_ROUNDS = 20
_PR_SET_CHILD_SUBREAPER = 36


def marked(variable: str, since: ProcessId) -> Iterator[tuple[ProcessId, str]]:
    """Our user's processes, born no earlier than `since`, that carry `variable`; and its value."""
    for process, _ in _born_since(since):
        if value := table.variable(process.pid, variable):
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
            marker = table.variable(process.pid, self.variable)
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
        root = table.entry(self.root.pid)
        if root and root.started == self.root.started:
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


def _born_since(first: ProcessId) -> Iterator[tuple[ProcessId, int]]:
    """Each living process that is no older than `first`, with its parent's pid."""
    if first.boot != boot():
        return
    for pid in table.pids():
        found = table.entry(pid)
        if found and not found.dead and found.started >= first.started:
            yield ProcessId(pid, first.boot, found.started), found.parent


def _signal_and_wait(processes: Iterable[ProcessId], number: int) -> bool:
    for process in processes:
        _send(process, number)
        _send(process, signal.SIGCONT)  # a suspended process acts on no signal but KILL
    deadline = time.monotonic() + _GRACE_S
    return all(wait_for_exit(p, max(deadline - time.monotonic(), 0)) for p in processes)


def _send(process: ProcessId, number: int) -> None:
    """Signal the process, unless it is gone or its pid has passed to another."""
    # In a namespace that shows another's /proc, the pids that we read are not those we signal.
    pids_agree = not table.HAS_PROC or os.readlink("/proc/self") == str(os.getpid())
    if pids_agree and is_alive(process):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(process.pid, number)
