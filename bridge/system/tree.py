"""Finding and ending a process together with all its descendants."""

import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from bridge.model.processes import ProcessId
from bridge.system.identity import (
    born_since,
    environment_of,
    identify,
    is_alive,
    is_suspended,
    look_up,
    session_of,
    wait_for_exit,
)
from bridge.system.namespaces import can_signal_listed_pids

_GRACE_S = 2.0
_KILL_ROUNDS = 20
_PR_SET_CHILD_SUBREAPER = 36


def marked(variable: str, since: ProcessId) -> Iterator[tuple[ProcessId, str]]:
    """Yield each of our user's processes that has `variable` and is no older than `since`."""
    for entry in born_since(since):
        if value := environment_of(entry.id).get(variable):
            yield entry.id, value


def can_adopt_orphans() -> bool:
    return sys.platform == "linux"


def adopt_orphans() -> None:
    """Become the parent of each descendant that loses its own, where the system offers this."""
    if can_adopt_orphans():
        import ctypes

        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class Tree(NamedTuple):
    """A process and its descendants, which inherit the marker: `variable` set to `value`."""

    root: ProcessId
    variable: str
    value: str
    adopter: ProcessId | None = None
    """The root's parent, which adopts orphans."""
    seen: frozenset[ProcessId] = frozenset()
    """Descendants that were seen earlier."""
    sessions: frozenset[int] = frozenset()
    """The sessions that those descendants were in."""

    def members(self) -> set[ProcessId]:
        """Return the living members, including those that have lost their marker or their parent.

        A process with another marker and no parent in the tree is not a member. It may be the
        runner of another project.
        """
        parents = {entry.id: entry.parent for entry in born_since(self.root)}
        holders = self._orphan_holders()  # after the listing, so that it is true for all of it
        seen = {entry.id for entry in map(look_up, self.seen) if entry}
        root = look_up(self.root)
        found, hidden = set(), set()
        for process, parent in parents.items():
            environment = environment_of(process)
            marker = environment.get(self.variable)
            known = not marker and (parent in holders or process in seen)
            if known or marker == self.value or (root and process == root.id):
                found.add(process)
            elif not environment:
                hidden.add(process)
        while True:
            pids = {member.pid for member in found}
            more = {process for process, parent in parents.items() if parent in pids}
            sessions = self._own_sessions(found)
            more |= {process for process in hidden if session_of(process) in sessions}
            if more <= found:
                return {member for member in found if member.pid != os.getpid()}
            found |= more

    def _own_sessions(self, members: set[ProcessId]) -> set[int]:
        """Return the sessions in which a process that shows no environment counts as a member.

        A session has the pid of its leader. If that pid is now another process's, or the runner
        or this process is in the session, then the tree did not start it.
        """
        pids = {member.pid for member in members}
        sessions = {*self.sessions, *filter(None, map(session_of, members))}
        sessions -= {os.getsid(0), self.adopter and session_of(self.adopter)}
        return {session for session in sessions if session in pids or not identify(session)}

    def _orphan_holders(self) -> set[int]:
        """Return the pids whose children belong to this tree: the adopter, and a dying root.

        Once the root is gone, a working adopter ends the orphans itself and starts other work.
        No other process can tell that work from the orphans, so the adopter then doesn't count.
        """
        if self.adopter is None or not is_alive(self.adopter):
            return set()
        is_ours = self.adopter.pid == os.getpid()
        if not (is_ours or is_alive(self.root) or is_suspended(self.adopter)):
            return set()
        return {self.adopter.pid, self.root.pid} if look_up(self.root) else {self.adopter.pid}

    def end_root(self) -> None:
        """Send INT, which lets `claude` write its usage, then TERM, then KILL."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGKILL):
            if _signal_and_wait([self.root], number):
                return

    def end(self) -> None:
        """End the root. Then send TERM to the rest, and KILL until no new one appears."""
        # List them first: once the root is gone, a child without the marker can't be traced to it.
        living = self.members() if is_alive(self.root) else set()
        self.end_root()
        for number in (signal.SIGTERM, *[signal.SIGKILL] * _KILL_ROUNDS):
            living = set(filter(is_alive, living)) | self.members()
            if not living:
                return
            if not _signal_and_wait(living, number) and number == signal.SIGKILL:
                return  # one is stuck in the kernel, or is another user's; `doctor` lists it


def _signal_and_wait(processes: Iterable[ProcessId], number: int) -> bool:
    for process in processes:
        _send(process, number)
        _send(process, signal.SIGCONT)  # a suspended process acts on no signal but KILL
    deadline = time.monotonic() + _GRACE_S
    return all(wait_for_exit(p, max(deadline - time.monotonic(), 0)) for p in processes)


def _send(process: ProcessId, number: int) -> None:
    """Signal the process, unless it is gone or its pid has been reused."""
    if can_signal_listed_pids() and is_alive(process):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(process.pid, number)
