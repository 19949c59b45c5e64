"""Steering a handle between turns: `retry`, `recycle`, `stop` and `close`."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from bridge.api.waiting import as_they_stand, find_turn
from bridge.callers.caller import Caller, refuse_workers
from bridge.invocation import budget
from bridge.invocation.stopping import end_aborted, end_unrecorded
from bridge.lifecycle import generations, handles, queueing
from bridge.model import parsing
from bridge.model.errors import Refused, StorageError
from bridge.model.hints import advise, to_run
from bridge.model.results import TurnResult
from bridge.model.states import RetireReason, TurnState
from bridge.runner.recovery import open_ledger
from bridge.runner.start import ensure_runner, refuse_sandbox
from bridge.store.config import load_settings
from bridge.store.ledger import Ledger, Transaction
from bridge.store.reader import Reader
from bridge.store.reports import turn_result
from bridge.store.rows import Handle, Turn
from bridge.tracking.closing import guest_turn, in_use, remove_worktrees, unmerged_among


def retry(
    caller: Caller, references: Sequence[str] | None, timeout: object = None
) -> list[TurnResult]:
    """Queue turns that failed or were stopped again, and those that were behind them.

    A handle stands for its last such turn, and None for every handle that has one.
    """
    settings = load_settings(caller.project, caller.env)
    limit = None if timeout is None else parsing.checked("--timeout", timeout, parsing.time_limit)
    with open_ledger(caller.project, to_write=True) as ledger:
        refuse_workers(caller, ledger)
        refuse_sandbox(caller.env)
        if references is None:
            references = [one.name for one in ledger.handles() if _has_failed(ledger, one)]
        chosen = [ledger.named_handle(parsing.turn_reference(one)[0]) for one in references]
        if refusal := budget.refusal(ledger, settings):
            raise refusal
        again: list[Turn] = []
        with ledger.write() as tx:
            for reference, handle in dict(zip(references, chosen, strict=True)).items():
                handle = handles.give_work(tx, handle, settings)
                first = find_turn(tx, reference) if "#" in reference else _to_retry(tx, handle)
                queued = _requeue(tx, handle, first, limit) if first else []
                if not queued and not (first and first.id in {turn.id for turn in again}):
                    raise _nothing_to_retry(reference)
                again += queued
        results = [turn_result(ledger, turn) for turn in again]
        for handle in chosen:
            ensure_runner(caller, ledger, handle)
    return results


def _has_failed(ledger: Reader, handle: Handle) -> bool:
    last = ledger.last_ended(handle.id)
    return bool(last and last.error and not last.replaced_by and not ledger.head(handle.id))


def _nothing_to_retry(reference: str) -> Refused:
    which = reference if "#" in reference else f"the last turn of {reference}"
    message = f"{which} has neither failed nor been stopped"
    return Refused("nothing_to_retry", message, to_run("wait", reference))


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


class Closing(NamedTuple):
    closed: list[str]
    kept: list[str]
    """The folders that hold the unmerged work of worktrees removed by force."""


def close(caller: Caller, names: Sequence[str] | None, force: bool) -> Closing:
    """Close these handles, or all: every one, or none if one is busy or has unmerged work."""
    with open_ledger(caller.project, to_write=True) as ledger:
        chosen = _chosen(ledger, names)
        idle = [handle for handle in chosen if not force and not ledger.head(handle.id)]
        for handle in idle:
            if guest := guest_turn(ledger, handle):
                message = f"{guest} works in the worktree of {handle.name}"
                raise Refused("folder_in_use", message, advise("run {} first", ["wait", guest]))
        for handle_id, work in unmerged_among(ledger, idle, caller.env).items():
            name = ledger.handle(handle_id).name
            hint = advise(
                "run {}, or {} to keep only its patch",
                ["merge", name, "--close"],
                ["close", name, "--force"],
            )
            raise Refused("unmerged", work, hint)
        return _close(caller, ledger, chosen, force)


def clean_up(caller: Caller, handle_ids: Collection[int]) -> list[str]:
    """Stop and close these, but for those whose worktrees must stay. Returns why they must."""
    with open_ledger(caller.project, to_write=True) as ledger:
        chosen = [handle for handle in ledger.handles() if handle.id in handle_ids]
        with ledger.write() as tx:
            for handle in chosen:
                handles.halt(tx, handle)
        end_aborted(ledger, chosen)
        kept = {one.id: words for one in chosen if (words := in_use(ledger, one))}
        kept |= unmerged_among(ledger, chosen, caller.env)
        _close(caller, ledger, [one for one in chosen if one.id not in kept], force=True)
    return list(kept.values())


def _close(caller: Caller, ledger: Ledger, chosen: list[Handle], force: bool) -> Closing:
    try:
        with ledger.write() as tx:
            handles.close_all(tx, [tx.fresh(handle) for handle in chosen], force)
    except StorageError as error:
        if force and error.code == "disk_full":
            end_unrecorded(ledger, chosen)
        raise
    end_aborted(ledger, chosen)
    kept = remove_worktrees(ledger, chosen, caller.env, force)
    return Closing([handle.name for handle in chosen], kept)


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
