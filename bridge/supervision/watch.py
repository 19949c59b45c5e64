"""Staying with a supervised process until it exits, and ending it when it must not go on."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress

from bridge.lifecycle import handles
from bridge.model.codes import ErrorCode
from bridge.model.errors import StorageError
from bridge.rules.supervision import Action, Observed, action_for
from bridge.store.layout import ProcessFiles, process_files
from bridge.store.ledger import Ledger
from bridge.store.rows import Process
from bridge.supervision.process import age_of, is_running, save_descendants, tree_of
from bridge.system import gate, identity, namespaces
from bridge.system.capped_log import cap_log
from bridge.system.tree import Tree

_TICK_S = 0.2
_SHORTEST_PAUSE_S = 0.005
_PAUSE_SHARE = 0.02  # of the process's age: the longer it runs, the less a late look matters
_LIST_EVERY_S = 1.0
_IDLE_SHARE = 500  # the pause between two listings of descendants, over the time that one takes


class Supervised(ABC):
    """A supervised process, with the behaviour that depends on its kind."""

    def __init__(self, ledger: Ledger, process: Process) -> None:
        self.ledger, self.process = ledger, process

    def look(self) -> None:
        """Follow the work of the process. Its runner calls this at every tick."""
        return

    def observe(self, seen: Observed) -> Observed:
        """Add what only this kind knows to the facts that decide whether the process is ended."""
        return seen

    @abstractmethod
    def settle(self, watched: bool) -> None:
        """Record the outcome of the exited process, from its files alone.

        Any process may call this, and several may at once. `watched` is true if the process was
        seen to exit just now.
        """


def watch(supervised: Supervised, on_tick: Callable[[], None]) -> None:
    """Supervise the process until it exits, and settle it.

    If the ledger disappears, this raises StorageError and leaves the process to the caller.
    """
    ledger, process = supervised.ledger, supervised.process
    files, tree = process_files(ledger, process), tree_of(ledger, process)
    watched, list_at = is_running(ledger, process), time.monotonic() + _LIST_EVERY_S
    while not _exits_soon(ledger, process):
        gate.reap()
        ledger.check_in_place()
        with suppress(StorageError):  # the time limit must hold even if the ledger is unreadable
            supervised.process = ledger.fresh(process)
            supervised.look()
            on_tick()
        if time.monotonic() >= list_at:
            began = time.thread_time()
            tree = _with_newcomers(tree, files)
            pause_s = _IDLE_SHARE * (time.thread_time() - began)
            list_at = time.monotonic() + max(pause_s, _LIST_EVERY_S)
        _apply_limits(supervised, files, tree)
    ledger.check_in_place()
    supervised.settle(watched)


def enforce(supervised: Supervised) -> None:
    """Do one tick of `watch`, for a process whose runner is dead or suspended."""
    ledger, process = supervised.ledger, supervised.process
    if is_running(ledger, process):  # A late look must not time out what has ended by itself.
        _apply_limits(supervised, process_files(ledger, process), tree_of(ledger, process))
    if not is_running(ledger, process):
        supervised.settle(watched=True)


def _exits_soon(ledger: Ledger, process: Process) -> bool:
    if namespaces.can_see(process.namespace):
        pause_s = max(age_of(process) * _PAUSE_SHARE, _SHORTEST_PAUSE_S)
        return identity.wait_for_exit(process.identity, _TICK_S, pause_s)
    time.sleep(_TICK_S)
    return not is_running(ledger, process)


def _with_newcomers(tree: Tree, files: ProcessFiles) -> Tree:
    descendants = tree.members() - {tree.root}
    sessions = {one: session for one in descendants if (session := identity.session_of(one))}
    now = tree._replace(seen=frozenset(sessions), sessions=frozenset(sessions.values()))
    if now != tree:
        save_descendants(files, sessions)
    return now


def _apply_limits(supervised: Supervised, files: ProcessFiles, tree: Tree) -> None:
    with suppress(OSError):
        cap_log(files.stderr)
    action = action_for(supervised.observe(_observe(supervised.process)))
    if action is Action.TIME_OUT:
        with suppress(StorageError), supervised.ledger.write() as tx:
            handles.abort(tx, supervised.process, ErrorCode.TIMEOUT)
    if action is Action.END_ROOT:
        tree.end_root()
    elif action is not Action.LET_RUN:
        tree.end()


def _observe(process: Process) -> Observed:
    aborted_for = None if process.aborted_at is None else abs(time.time() - process.aborted_at)
    return Observed(
        time_left_s=process.allowed_s - age_of(process),
        aborted_for_s=math.inf if process.abort_left_to_runner else aborted_for,
    )
