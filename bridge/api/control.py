"""Steering a handle between turns: `retry`, `recycle`, `stop` and `close`."""

from collections.abc import Sequence

from bridge.api.waiting import as_they_stand, find_turn
from bridge.callers.caller import Caller, refuse_workers
from bridge.invocation import budget
from bridge.invocation.stopping import end_aborted, end_unrecorded
from bridge.lifecycle import generations, handles, queueing
from bridge.rules import parsing
from bridge.rules.errors import Refused, StorageError
from bridge.rules.hints import to_run
from bridge.rules.recycling import RetireReason
from bridge.rules.results import TurnResult
from bridge.rules.states import TurnState
from bridge.runner.recovery import open_ledger
from bridge.runner.start import ensure_runner, refuse_sandbox
from bridge.store.config import load_settings
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.reports import turn_result
from bridge.store.rows import Handle, Turn


def retry(caller: Caller, reference: str, timeout: object = None) -> list[TurnResult]:
    """Queue a turn that failed or was stopped again, and those that were behind it."""
    settings = load_settings(caller.project, caller.env)
    limit = None if timeout is None else parsing.checked("--timeout", timeout, parsing.time_limit)
    name, number = parsing.turn_reference(reference)
    with open_ledger(caller.project, to_write=True) as ledger:
        handle = _for_more_work(caller, ledger, name)
        budget.check(ledger, settings)
        with ledger.write() as tx:
            handle = handles.give_work(tx, handle, settings)
            first = _to_retry(tx, handle) if number is None else find_turn(tx, reference)
            again = _requeue(tx, handle, first, limit) if first else []
        results = [turn_result(ledger, turn) for turn in again]
        ensure_runner(caller, ledger, handle)
    if not results:
        which = reference if number else f"the last turn of {name}"
        message = f"{which} has neither failed nor been stopped"
        raise Refused("nothing_to_retry", message, to_run("wait", reference))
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


def stop(caller: Caller, references: Sequence[str] | None) -> list[TurnResult]:
    """End these turns, or those of these handles or of all. On return nothing of them runs."""
    with open_ledger(caller.project, to_write=True) as ledger:
        named = [find_turn(ledger, one) for one in references or () if "#" in one]
        whole = _chosen(ledger, references and [one for one in references if "#" not in one])
        running = [ledger.handle(t.handle_id) for t in named if t.state is TurnState.RUNNING]
        stopped = [turn for handle in whole + running for turn in ledger.unfinished(handle.id)]
        try:
            with ledger.write() as tx:
                stopped = [turn for handle in whole for turn in handles.halt(tx, handle)]
                stopped += [turn for one in named for turn in handles.halt_turn(tx, one)]
        except StorageError as error:
            if error.code != "disk_full" or not stopped:
                raise
            end_unrecorded(ledger, whole + running)
        end_aborted(ledger, whole + [ledger.handle(turn.handle_id) for turn in named])
        once = {turn.id: ledger.fresh(turn) for turn in stopped}
        return as_they_stand(ledger, list(once.values()))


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


def _to_retry(ledger: Reader, handle: Handle) -> Turn | None:
    """The last turn to end, or the one that stopped it. None while the handle has other work."""
    last = ledger.last_ended(handle.id)
    if last is None or ledger.head(handle.id):
        return None
    return ledger.turn(handle.id, last.behind) if last.behind else last


def _requeue(tx: Transaction, handle: Handle, first: Turn, timeout: float | None) -> list[Turn]:
    if first.handle_id != handle.id:
        return []
    cause = tx.turn(handle.id, first.behind) if first.behind else first
    run = [cause, *tx.stopped_behind(handle.id, cause.number)]
    # The cause may have finished just as it was being stopped.
    again = [turn for turn in run[run.index(first) :] if turn.error and turn.state.ended]
    if first.behind and cause.may_have_acted and cause.error and cause.state.ended:
        again[0] = tx.update(first, replaces=cause.number)
    for turn in again:
        if turn.role:
            from bridge.phanes.roles import give_role_again

            give_role_again(tx, handle, turn)
    return [queueing.requeue(tx, handle, turn, timeout) for turn in again]


def _chosen(ledger: Reader, names: Sequence[str] | None) -> list[Handle]:
    if names is None:
        ending = [ledger.handle(invocation.handle_id) for invocation in ledger.in_flight()]
        return ledger.handles() + [handle for handle in ending if handle.closed_at is not None]
    return [ledger.named_handle(name) for name in dict.fromkeys(map(parsing.handle_name, names))]
