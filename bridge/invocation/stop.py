"""Ending supervised processes from outside their runner, as `stop` and `close` do."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from bridge.invocation.kinds import supervised
from bridge.model.codes import ErrorCode
from bridge.model.errors import BridgeError, StorageError
from bridge.model.hints import advise, to_run
from bridge.store.layout import lock_path, process_files
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle, Process
from bridge.supervision.process import is_running, tree_of
from bridge.system import locks, namespaces

_RUNNER_PATIENCE_S = 15.0


def end_aborted(ledger: Ledger, handles: list[Handle]) -> None:
    """End and settle the aborted processes of these handles, with all their descendants."""
    ids = {handle.id for handle in handles}
    _end(ledger, [one for one in ledger.running_processes() if one.abort and one.handle_id in ids])


def end_unrecorded(ledger: Ledger, handles: list[Handle]) -> None:
    """End processes when the disk is too full to record the stop. An empty file records it."""
    running = [one for handle in handles if (one := ledger.running_process(handle.id))]
    for process in running:
        with suppress(OSError):
            open(process_files(ledger, process).stopped, "wb").close()
    _end(ledger, running)


def _end(ledger: Ledger, processes: list[Process]) -> None:
    if not processes:
        return
    visible = [one for one in processes if namespaces.can_see(one.namespace)]
    trees = [tree_of(ledger, process) for process in visible]
    with ThreadPoolExecutor(len(processes)) as pool:
        list(pool.map(lambda tree: tree.end(), trees))
    deadline = time.monotonic() + _RUNNER_PATIENCE_S
    for process in processes:
        while process not in visible and _runner_is_ending(ledger, process, deadline):
            time.sleep(0.02)
        if not is_running(ledger, process):
            # It has stopped either way. What the disk can't take now, a later command records.
            with suppress(StorageError, OSError):
                supervised(ledger, process).settle(watched=True)
    for process in processes:
        if is_running(ledger, process):
            raise _still_alive(ledger, process)


def _runner_is_ending(ledger: Ledger, process: Process, deadline: float) -> bool:
    has_runner = locks.is_held(lock_path(ledger.project, process.handle_id))
    return has_runner and ledger.fresh(process).ended_at is None and time.monotonic() < deadline


def _still_alive(ledger: Ledger, process: Process) -> BridgeError:
    name = ledger.handle(process.handle_id).name
    if namespaces.can_see(process.namespace):
        cause = "it belongs to another user, or is stuck in the kernel"
        message = f"{process.kind} (pid {process.pid}) outlived KILL: {cause}"
        return BridgeError(ErrorCode.STILL_ALIVE, message, to_run("why", name))
    message = f"{name} runs in another container or pid namespace, and no runner there has ended it"
    return BridgeError(ErrorCode.STILL_ALIVE, message, advise("run {} there", ["stop", name]))
