"""Steering a handle between turns: `retry`, `recycle`, `stop` and `close`."""

import time
from collections.abc import Sequence

from bridge.api.waiting import as_they_stand
from bridge.callers.caller import Caller, refuse_workers
from bridge.invocation.stopping import end_aborted, end_unrecorded
from bridge.lifecycle import generations, handles
from bridge.rules import events, parsing
from bridge.rules.effort import higher
from bridge.rules.endings import Attempts
from bridge.rules.errors import Refused, StorageError
from bridge.rules.hints import to_run
from bridge.rules.recycling import RetireReason
from bridge.rules.results import TurnResult
from bridge.rules.states import TurnState
from bridge.runner.recovery import open_ledger
from bridge.runner.start import ensure_runner, refuse_sandbox
from bridge.store.config import load_settings
from bridge.store.files import set_aside
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.reports import turn_result
from bridge.store.rows import Handle, Turn


def retry(caller: Caller, name: str, timeout: object = None) -> list[TurnResult]:
    """Queue the last turn that failed or was stopped again, and those that were behind it."""
    settings = load_settings(caller.project, caller.env)
    limit = None if timeout is None else parsing.checked("--timeout", timeout, parsing.time_limit)
    with open_ledger(caller.project, to_write=True) as ledger:
        handle = _for_more_work(caller, ledger, name)
        with ledger.write() as tx:
            handle = handles.give_work(tx, handle, settings)
            again = [_requeue(tx, handle, turn, limit) for turn in _to_retry(tx, handle)]
        results = [turn_result(ledger, turn) for turn in again]
        ensure_runner(caller, ledger, handle)
    if not results:
        message = f"the last turn of {handle.name} has neither failed nor been stopped"
        raise Refused("nothing_to_retry", message, to_run("wait", handle.name))
    return results


def recycle(caller: Caller, name: str) -> tuple[str, int, bool]:
    """The name, the generation that retires, and whether there is any to: an unused one stays."""
    load_settings(caller.project, caller.env)
    with open_ledger(caller.project, to_write=True) as ledger:
        handle = _for_more_work(caller, ledger, name)
        with ledger.write() as tx:
            handles.check_may_work(tx.fresh(handle))
            generation, busy = tx.latest_generation(handle.id), bool(tx.head(handle.id))
            if busy and not generation.retired:
                tx.update(generation, recycle_asked=True)
            elif generation.resumable and not generation.retired:
                generations.retire(tx, generation, RetireReason.MANUAL)
        ensure_runner(caller, ledger, handle)
    return handle.name, generation.number, busy or generation.resumable


def stop(caller: Caller, names: Sequence[str] | None) -> list[TurnResult]:
    """End the unfinished turns of these handles, or of all. On return nothing of them runs."""
    with open_ledger(caller.project, to_write=True) as ledger:
        chosen = _chosen(ledger, names)
        stopped = [turn for handle in chosen for turn in ledger.unfinished(handle.id)]
        try:
            with ledger.write() as tx:
                stopped = [turn for handle in chosen for turn in handles.halt(tx, handle)]
        except StorageError as error:
            if error.code != "disk_full":
                raise
            end_unrecorded(ledger, chosen)
        end_aborted(ledger, chosen)
        return as_they_stand(ledger, [ledger.fresh(turn) for turn in stopped])


def close(caller: Caller, names: Sequence[str] | None, force: bool) -> list[str]:
    """Close these handles, or all: every one, or none if one is busy. Returns their names."""
    with open_ledger(caller.project, to_write=True) as ledger:
        chosen = _chosen(ledger, names)
        try:
            with ledger.write() as tx:
                handles.close_all(tx, [tx.fresh(handle) for handle in chosen], force)
        except StorageError as error:
            if force and error.code == "disk_full":
                end_unrecorded(ledger, chosen)
            raise
        end_aborted(ledger, chosen)
    return [handle.name for handle in chosen]


def _for_more_work(caller: Caller, ledger: Reader, name: str) -> Handle:
    handle = ledger.named_handle(parsing.handle_name(name))
    refuse_workers(caller, ledger)
    refuse_sandbox(caller.env)
    return handle


def _to_retry(ledger: Reader, handle: Handle) -> list[Turn]:
    last = ledger.newest_turn(handle.id)
    if not last.state.ended or last.state is TurnState.DONE:
        return []
    run = ledger.turns_from(handle.id, last.behind or last.number)
    # The first may still be ending, or may have finished just as it was being stopped.
    return [] if not run[0].state.ended else [t for t in run if t.state is not TurnState.DONE]


def _requeue(tx: Transaction, handle: Handle, turn: Turn, timeout: float | None) -> Turn:
    if turn.role:
        from bridge.phanes.roles import give_role_again

        give_role_again(tx, handle, turn)
    files = HandleFiles(tx.project, handle)
    set_aside(files.report(turn.number))
    set_aside(files.answer(turn.number))
    tx.log(handle.id, events.Retried(), turn.number)
    return tx.move(
        turn,
        TurnState.QUEUED,
        effort=higher(turn.effort, handle.effort),
        timeout=timeout or turn.timeout,
        queued_at=time.time(),
        attempts=Attempts(),
        not_before=0.0,
        paused_at=0.0,
        run_s=0.0,
        error=None,
        retired=None,
        behind=None,
        report_path=None,
        delivered=False,
    )


def _chosen(ledger: Reader, names: Sequence[str] | None) -> list[Handle]:
    if names is None:
        ending = [ledger.handle(invocation.handle_id) for invocation in ledger.in_flight()]
        return ledger.handles() + [handle for handle in ending if handle.closed_at is not None]
    return [ledger.named_handle(name) for name in dict.fromkeys(map(parsing.handle_name, names))]
