"""Ending invocations from outside their runner, as `stop` and `close` do."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from bridge.invocation.process import is_running, tree_of
from bridge.invocation.settle import settle
from bridge.model.codes import ErrorCode
from bridge.model.errors import BridgeError, StorageError
from bridge.model.hints import advise, to_run
from bridge.store.layout import invocation_files, lock_path
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle, Invocation
from bridge.system import identity, locks

_RUNNER_PATIENCE_S = 15.0


def end_aborted(ledger: Ledger, handles: list[Handle]) -> None:
    """End and settle what has been aborted for these handles. On return nothing of it runs."""
    ids = {handle.id for handle in handles}
    _end(ledger, [one for one in ledger.in_flight() if one.abort and one.handle_id in ids])


def end_unrecorded(ledger: Ledger, handles: list[Handle]) -> None:
    """For a disk too full to take the stop. An empty file records it, since that needs no room."""
    running = [one for handle in handles if (one := ledger.running(handle.id))]
    for invocation in running:
        with suppress(OSError):
            open(invocation_files(ledger, invocation).stopped, "wb").close()
    _end(ledger, running)


def _end(ledger: Ledger, invocations: list[Invocation]) -> None:
    if not invocations:
        return
    near = [one for one in invocations if identity.can_see(one.namespace)]
    trees = [tree_of(ledger, invocation) for invocation in near]
    with ThreadPoolExecutor(len(invocations)) as pool:
        list(pool.map(lambda tree: tree.end(), trees))
    deadline = time.monotonic() + _RUNNER_PATIENCE_S
    for invocation in invocations:
        while invocation not in near and _runner_is_ending(ledger, invocation, deadline):
            time.sleep(0.02)
        if not is_running(ledger, invocation):
            _settle_if_possible(ledger, invocation)
    for invocation in invocations:
        if is_running(ledger, invocation):
            raise _still_alive(ledger, invocation)


def _runner_is_ending(ledger: Ledger, invocation: Invocation, deadline: float) -> bool:
    has_runner = locks.is_held(lock_path(ledger.project, invocation.handle_id))
    return has_runner and ledger.fresh(invocation).ended_at is None and time.monotonic() < deadline


def _settle_if_possible(ledger: Ledger, invocation: Invocation) -> None:
    """It has been stopped either way. What the disk can't take now, a later command records."""
    with suppress(StorageError, OSError):
        settle(ledger, invocation, watched=True)


def _still_alive(ledger: Ledger, invocation: Invocation) -> BridgeError:
    name, pid = ledger.handle(invocation.handle_id).name, invocation.pid
    if identity.can_see(invocation.namespace):
        message = f"claude (pid {pid}) outlived KILL: it is another user's, or in the kernel"
        return BridgeError(ErrorCode.STILL_ALIVE, message, to_run("why", name))
    message = f"{name} runs in another container or pid namespace, and no runner there has ended it"
    return BridgeError(ErrorCode.STILL_ALIVE, message, advise("run {} there", ["stop", name]))
