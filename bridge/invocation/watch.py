"""Staying with a running invocation until it ends, and ending it when it must not go on."""

import time
from contextlib import suppress

from bridge.claude.agents import ran_without_agent
from bridge.claude.entries import modified, size_of
from bridge.claude.result import read_result
from bridge.invocation.process import is_running, tree_of
from bridge.invocation.settle import settle
from bridge.rules.endings import Code
from bridge.rules.errors import BridgeError, StorageError
from bridge.rules.hints import to_run
from bridge.rules.supervision import LINGER_S, Action, Observed, action_for
from bridge.store.files import read_end
from bridge.store.layout import InvocationFiles, invocation_files
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle, Invocation
from bridge.system import identity

_TICK_S = 0.2


def watch(ledger: Ledger, invocation: Invocation) -> None:
    files = invocation_files(ledger, invocation)
    watched = is_running(invocation)
    tree = tree_of(invocation)
    while not identity.wait_for_exit(tree.root, _TICK_S):
        with suppress(StorageError):  # the time limit must hold even with the ledger gone
            invocation = ledger.fresh(invocation)
        _supervise(ledger, invocation, files)
    settle(ledger, invocation, watched)


def enforce(ledger: Ledger, invocation: Invocation) -> None:
    """Do once, for an invocation that has no runner, what its runner would do."""
    _supervise(ledger, invocation, invocation_files(ledger, invocation))
    if not is_running(invocation):
        settle(ledger, invocation, watched=True)


def end_aborted(ledger: Ledger, handles: list[Handle]) -> None:
    """End and settle what has been aborted for these handles. On return nothing of it runs."""
    from concurrent.futures import ThreadPoolExecutor

    ids = {handle.id for handle in handles}
    aborted = [one for one in ledger.in_flight() if one.abort and one.handle_id in ids]
    with ThreadPoolExecutor(len(aborted) or 1) as pool:
        list(pool.map(lambda invocation: tree_of(invocation).end(), aborted))
    survivors = list(filter(is_running, aborted))
    for invocation in aborted:
        if invocation not in survivors:
            settle(ledger, invocation, watched=True)
    if survivors:
        pid = survivors[0].pid
        message = f"claude (pid {pid}) outlived KILL: it is another user's, or in the kernel"
        raise BridgeError("still_alive", message, to_run("why"))


def _supervise(ledger: Ledger, invocation: Invocation, files: InvocationFiles) -> None:
    action = action_for(_observe(invocation, files))
    if action is Action.TIME_OUT:
        with suppress(StorageError), ledger.write() as tx:
            if not tx.fresh(invocation).abort:
                tx.update(invocation, abort=Code.TIMEOUT, aborted_at=time.time())
    if action is Action.END_CLAUDE:
        tree_of(invocation).end_root()
    elif action is not Action.LET_RUN:
        tree_of(invocation).end()


def _observe(invocation: Invocation, files: InvocationFiles) -> Observed:
    now = time.time()
    unchanged_s = now - modified(files.stdout)
    printed = size_of(files.stdout) and unchanged_s > LINGER_S and read_result(files.stdout)
    return Observed(
        time_left_s=invocation.deadline - now,
        aborted_for_s=None if invocation.aborted_at is None else now - invocation.aborted_at,
        printed_for_s=unchanged_s if printed else None,
        lost_its_agent=bool(size_of(files.stderr)) and ran_without_agent(read_end(files.stderr)),
    )
