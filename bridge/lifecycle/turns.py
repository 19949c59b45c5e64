"""Ending turns, and all that must be committed with an ending."""

import time

from bridge.lifecycle import generations, handoff
from bridge.rules import endings, events
from bridge.rules.endings import Code, Fault, TurnError, TurnWarning
from bridge.rules.figures import iso_utc
from bridge.rules.recycling import RetireReason, retirement_reason
from bridge.rules.states import TurnState
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.reports import publish_report
from bridge.store.rows import Generation, Handle, Turn

# After these a digest request would be refused too, or would defy the caller.
_NO_DIGEST_AFTER = (Code.USAGE_LIMIT, Code.AUTH, Code.STOPPED, Code.REFUSED)


def warn(tx: Transaction, turn: Turn, *warnings: TurnWarning) -> Turn:
    turn = tx.fresh(turn)
    return tx.update(turn, warnings=tuple(dict.fromkeys(turn.warnings + warnings)))


def retry_or_end(tx: Transaction, turn: Turn, fault: Fault | None) -> None:
    """After an invocation: queue the turn again if its fault allows, or else end it."""
    handle, now = tx.handle(turn.handle_id), time.time()
    attempt = fault and endings.next_attempt(fault, turn.attempts, handle.settings, now)
    if not fault or not attempt:
        end(tx, turn, fault)
        return
    when, attempts = attempt
    tx.move(
        _with_fault(tx, handle, turn, fault),
        TurnState.QUEUED,
        attempts=attempts,
        not_before=when,
        paused_at=now,
    )
    tx.log(handle.id, events.Retrying(fault.message, when - now, fault.session_lost), turn.number)


def end(tx: Transaction, turn: Turn, fault: Fault | None) -> None:
    """End the turn, retire its generation if that is at a limit, and stop what depended on it."""
    handle = tx.handle(turn.handle_id)
    generation = tx.latest_generation(handle.id)
    if not generation.retired and (reason := _reason_to_retire(handle, generation, fault)):
        generation = generations.retire(tx, generation, reason)
    if turn.generation == generation.number:
        turn = tx.update(turn, meter=generation.meter, retired=generation.retired)
    _finish(tx, handle, turn, fault)
    if fault:
        stop_behind(tx, handle, turn)
        unasked = generation.digest_due and not tx.running(handle.id)
        if unasked and fault.code in _NO_DIGEST_AFTER:
            handoff.fall_back(tx, generation, f"the turn ended as {fault.code}")
    elif handle.one_turn:
        close(tx, handle)


def stop_behind(tx: Transaction, handle: Handle, first: Turn) -> None:
    """The turns queued behind one that failed or is being stopped were written to follow it."""
    fault = Fault(Code.STOPPED, f"it was queued behind {handle.name}#{first.number}")
    for turn in tx.unfinished(handle.id):
        if turn.number > first.number:
            _finish(tx, handle, tx.update(turn, behind=first.number), fault)


def close(tx: Transaction, handle: Handle) -> None:
    tx.update(handle, closed_at=time.time())
    if (generation := tx.latest_generation(handle.id)).digest_due:
        tx.update(generation, digest_due=False, digest=None)
    tx.log(handle.id, events.Closed())


def _reason_to_retire(
    handle: Handle, generation: Generation, fault: Fault | None
) -> RetireReason | None:
    closing = handle.closed_at or (handle.one_turn and not fault)
    if closing or not generation.resumable:
        return None
    at_limit = retirement_reason(
        generation.meter, handle.profile.max_tokens, handle.profile.max_resumes
    )
    return at_limit or (RetireReason.MANUAL if generation.recycle_asked else None)


def _finish(tx: Transaction, handle: Handle, turn: Turn, fault: Fault | None) -> None:
    event: events.AnyEvent
    if not fault:
        state, event = TurnState.DONE, events.Done(turn.run_s)
    elif fault.code is Code.STOPPED:
        state, event = TurnState.STOPPED, events.Stopped(fault.message)
    else:
        state, event = TurnState.FAILED, events.Failed(fault.code, fault.message)
    path = HandleFiles(tx.project, handle).report(turn.number)
    turn = tx.move(_with_fault(tx, handle, turn, fault), state, report_path=path)
    # Before the commit, so that whoever sees the ending can read the report.
    if trouble := publish_report(tx, handle, turn):
        tx.update(turn, report_path=None)
        warn(tx, turn, TurnWarning("report_unpublished", trouble))
    tx.log(handle.id, event, turn.number)


def _with_fault(tx: Transaction, handle: Handle, turn: Turn, fault: Fault | None) -> Turn:
    if not fault:
        return tx.update(turn, error=None, hint=None)
    resets_at = iso_utc(fault.resets_at) if fault.resets_at else None
    hint = fault.hint or endings.hint(fault.code, handle.name, turn.timeout)
    error = TurnError(fault.code, fault.message, hint.worded(), resets_at)
    return tx.update(turn, error=error, hint=hint)
