"""Staying with a running invocation until it ends, and ending it when it must not go on."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from bridge.claude.config.agent_files import ran_without_agent
from bridge.claude.outcome.result import read_result
from bridge.claude.transcript.entries import modified, size_of
from bridge.invocation.alarms import Lookout
from bridge.invocation.process import age_of, is_running, remember, tree_of
from bridge.invocation.settle import settle
from bridge.lifecycle import approvals, handles
from bridge.model.codes import ErrorCode
from bridge.model.errors import StorageError
from bridge.rules.supervision import LINGER_S, Action, Observed, action_for
from bridge.store.files import read_end
from bridge.store.layout import InvocationFiles, invocation_files
from bridge.store.ledger import Ledger
from bridge.store.rows import Invocation
from bridge.system import gate, identity
from bridge.system.tree import Tree, adopt_orphans

_TICK_S = 0.2
_SHORTEST_PAUSE_S = 0.004
_PAUSE_SHARE = 0.04  # of the time so far: the longer a turn, the less a late look matters
_LIST_EVERY_S = 1.0
_IDLE_SHARE = 500  # the pause between two listings of the descendants, over the time that one takes


def watch(ledger: Ledger, invocation: Invocation, on_tick: Callable[[], None]) -> None:
    """Raises StorageError if the ledger goes, and leaves the worker to the caller."""
    adopt_orphans()
    files, tree = invocation_files(ledger, invocation), tree_of(ledger, invocation)
    watched, lookout = is_running(ledger, invocation), Lookout(ledger, invocation)
    list_at = time.monotonic() + _LIST_EVERY_S
    while not _exits_soon(ledger, invocation):
        gate.reap()
        ledger.check_in_place()
        with suppress(StorageError):  # the time limit must hold even with the ledger unreadable
            invocation = ledger.fresh(invocation)
            lookout.look(invocation)
            on_tick()
        if time.monotonic() >= list_at:
            began = time.thread_time()
            tree = _with_newcomers(tree, files)
            list_at = time.monotonic() + max(
                _LIST_EVERY_S, _IDLE_SHARE * (time.thread_time() - began)
            )
        _supervise(ledger, invocation, files, tree)
    ledger.check_in_place()
    settle(ledger, invocation, watched)


def enforce(ledger: Ledger, invocation: Invocation) -> None:
    """Do once, for an invocation whose runner can't, what its runner would do."""
    files = invocation_files(ledger, invocation)
    _supervise(ledger, invocation, files, tree_of(ledger, invocation))
    if not is_running(ledger, invocation):
        settle(ledger, invocation, watched=True)


def _exits_soon(ledger: Ledger, invocation: Invocation) -> bool:
    if identity.can_see(invocation.namespace):
        pause_s = max(age_of(invocation) * _PAUSE_SHARE, _SHORTEST_PAUSE_S)
        return identity.wait_for_exit(invocation.process, _TICK_S, pause_s)
    time.sleep(_TICK_S)
    return not is_running(ledger, invocation)


def _with_newcomers(tree: Tree, files: InvocationFiles) -> Tree:
    descendants = frozenset(tree.members() - {tree.root})
    if descendants - tree.seen:
        remember(files, descendants)
    return tree._replace(seen=descendants)


def _supervise(ledger: Ledger, invocation: Invocation, files: InvocationFiles, tree: Tree) -> None:
    action = action_for(_observe(ledger, invocation, files))
    if action is Action.TIME_OUT:
        with suppress(StorageError), ledger.write() as tx:
            handles.abort(tx, invocation, ErrorCode.TIMEOUT)
    if action is Action.END_CLAUDE:
        tree.end_root()
    elif action is not Action.LET_RUN:
        tree.end()


def _observe(ledger: Ledger, invocation: Invocation, files: InvocationFiles) -> Observed:
    now = time.time()
    unchanged_s = abs(now - modified(files.stdout))
    printed = size_of(files.stdout) and unchanged_s > LINGER_S and _has_result(files)
    aborted_for = None if invocation.aborted_at is None else abs(now - invocation.aborted_at)
    time_left = invocation.allowed_s - age_of(invocation)
    if time_left < 0:
        with suppress(StorageError):
            time_left += approvals.waited_s(ledger, invocation)
    return Observed(
        time_left_s=time_left,
        aborted_for_s=math.inf if invocation.abort_left_to_runner else aborted_for,
        printed_for_s=unchanged_s if printed else None,
        lost_its_agent=bool(size_of(files.stderr)) and ran_without_agent(read_end(files.stderr)),
    )


def _has_result(files: InvocationFiles) -> bool:
    with suppress(MemoryError, RecursionError, OSError):
        return read_result(files.stdout) is not None
    return False
