"""Ends a turn, with all that belongs in the same commit: its report, a retry or a retirement."""

import time

from bridge.claude.outcome.api_cures import cure
from bridge.git.locate import find_root
from bridge.lifecycle import generations, handoff, messages
from bridge.lifecycle.reports import publish_report
from bridge.model import events
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import Fault, TurnError, TurnWarning
from bridge.model.hints import Hint
from bridge.model.results import shortfall_among
from bridge.model.states import RetireReason, TurnState
from bridge.rules import ending_hints
from bridge.rules.recycling import retirement_reason
from bridge.rules.retries import next_attempt
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.rows import Generation, Handle, Turn
from bridge.util.formatting import iso_utc

# Right after these errors a digest request would fail too, or go against the caller's `stop`.
_NO_DIGEST_AFTER = (ErrorCode.USAGE_LIMIT, ErrorCode.AUTH, ErrorCode.STOPPED, ErrorCode.REFUSED)


def warn(tx: Transaction, turn: Turn, *warnings: TurnWarning) -> Turn:
    """Add warnings to a turn, without duplicates."""
    turn = tx.fresh(turn)
    return tx.update(turn, warnings=tuple(dict.fromkeys(turn.warnings + warnings)))


def strict_failure(turn: Turn) -> TurnWarning | None:
    """Return the warning for which `--strict` fails the turn, whose state is still `done`."""
    return shortfall_among(turn.warnings) if turn.strict else None


def closes_after(handle: Handle, turn: Turn) -> bool:
    """True if the handle closes when this turn is done, and `--strict` doesn't fail it."""
    return (handle.one_turn or turn.once) and not strict_failure(turn)


def retry_or_end(tx: Transaction, turn: Turn, fault: Fault | None, stop_asked: bool) -> None:
    """Requeue the turn of an ended invocation if its fault allows a retry, or else end the turn."""
    handle, now = tx.handle(turn.handle_id), time.time()
    attempt = fault and next_attempt(fault, turn.attempts, handle.settings, now)
    if not fault or not attempt:
        end(tx, turn, fault, stop_asked)
        return
    when, attempts = attempt
    tx.move(
        _with_fault(tx, handle, turn, fault),
        TurnState.QUEUED,
        attempts=attempts,
        not_before=when,
        paused_at=now,
    )
    _raise_alarm(tx, turn, fault)
    tx.log(handle.id, events.Retrying(fault.message, when - now, fault.session_lost), turn.number)


def end(tx: Transaction, turn: Turn, fault: Fault | None, stop_asked: bool = False) -> None:
    """End a turn, retire its generation if that is at a limit, and stop its queue on a fault.

    `stop_asked` is True if the turn answered just as it was being stopped.
    """
    handle = tx.handle(turn.handle_id)
    generation = tx.latest_generation(handle.id)
    is_last = closes_after(handle, tx.fresh(turn)) and not fault
    if not generation.retired and (reason := _reason_to_retire(tx, handle, generation, is_last)):
        generation = generations.retire(tx, generation, reason)
    if turn.generation == generation.number:
        turn = tx.update(turn, meter=generation.meter, retired=generation.retired)
    goes_on = not (fault or stop_asked or handle.one_turn or handle.closed_at)
    finish(tx, handle, turn, fault, goes_on)
    if turn.replaced_by:
        return
    if fault:
        stop_behind(tx, handle, turn)
        due = None if tx.running(handle.id) else tx.due_digest(handle.id)
        if due and fault.code in _NO_DIGEST_AFTER:
            handoff.postpone(tx, due, f"the turn ended as {fault.code}")
    elif strict_failure(tx.fresh(turn)):
        stop_behind(tx, handle, turn, ", which --strict fails")
    elif is_last and (queue := tx.unfinished(handle.id)):
        tx.update(queue[-1], once=True)  # Turns that were accepted still run.
    elif is_last:
        close(tx, handle)


def stop_behind(tx: Transaction, handle: Handle, first: Turn, remark: str = "") -> None:
    """Stop the turns queued behind a failed or stopped turn, since they assume its success."""
    fault = Fault(ErrorCode.STOPPED, f"it was queued behind {handle.name}#{first.number}{remark}")
    for turn in tx.unfinished(handle.id):
        if turn.id != first.id:
            finish(tx, handle, tx.update(turn, behind=first.number), fault)


def close(tx: Transaction, handle: Handle) -> None:
    tx.update(handle, closed_at=time.time())
    if generation := tx.due_digest(handle.id):
        tx.update(generation, digest_due=False, digest=None)
    tx.log(handle.id, events.Closed())


def _reason_to_retire(
    tx: Transaction, handle: Handle, generation: Generation, is_last: bool
) -> RetireReason | None:
    closing = handle.closed_at or (is_last and tx.queue_length(handle.id) == 1)
    if closing or not generation.resumable:
        return None
    at_limit = retirement_reason(
        generation.meter, handle.profile.max_tokens, handle.profile.max_resumes
    )
    return at_limit or (RetireReason.MANUAL if generation.recycle_asked else None)


def finish(
    tx: Transaction, handle: Handle, turn: Turn, fault: Fault | None, goes_on: bool = False
) -> None:
    """Record one turn's ending and publish its report, without touching the rest of the queue."""
    turn = warn(tx, turn, *messages.conclude(tx, handle, turn, fault, goes_on))
    if not turn.launches and handle.settings.track_changes and find_root(handle.profile.cwd):
        turn = tx.update(turn, changes=())
    if fault and fault.code is ErrorCode.STOPPED:
        fault = _with_stopper(turn, fault)
    event: events.AnyEvent
    if not fault:
        state, event = TurnState.DONE, events.Done(turn.run_s)
    elif fault.code is ErrorCode.STOPPED:
        state, event = TurnState.STOPPED, events.Stopped(fault.message)
    else:
        state, event = TurnState.FAILED, events.Failed(fault.code, fault.message)
    path = HandleFiles(tx.project, handle).report(turn.number)
    told = fault is not None and _raise_alarm(tx, turn, fault)
    ending = tx.log(handle.id, event, turn.number, quietly=told)
    turn = _with_fault(tx, handle, turn, fault)
    turn = tx.move(turn, state, report_path=path, ended_at=ending.at, ending_id=ending.id)
    # Publish before the commit, so that whoever sees the ending can read the report.
    if trouble := publish_report(tx, handle, turn):
        tx.update(turn, report_path=None)
        warn(tx, turn, TurnWarning(WarningCode.REPORT_UNPUBLISHED, trouble))


def _with_stopper(turn: Turn, fault: Fault) -> Fault:
    """Add to a stop's message that someone else asked for it, and why."""
    who = "; someone else stopped it, from outside the session that asked for it"
    why = f"; the reason: {turn.stop_reason}" if turn.stop_reason else ""
    return fault._replace(message=fault.message + (who if turn.stopped_by_other else "") + why)


def _raise_alarm(tx: Transaction, turn: Turn, fault: Fault) -> bool:
    """Log the event for a usage limit or a budget fault. Returns True if `notify` will be run."""
    if fault.code is ErrorCode.USAGE_LIMIT:
        return tx.log(turn.handle_id, events.UsageLimit(fault.message), turn.number).unsent
    if fault.code is ErrorCode.BUDGET:
        return tx.log(turn.handle_id, events.Budget(fault.message), turn.number).unsent
    return False


def _with_fault(tx: Transaction, handle: Handle, turn: Turn, fault: Fault | None) -> Turn:
    if not fault:
        return tx.update(turn, error=None, hint=None)
    resets_at = iso_utc(fault.resets_at) if fault.resets_at else None
    hint = fault.hint or _hint(handle, turn, fault)
    error = TurnError(fault.code, fault.message, hint.worded(), resets_at)
    return tx.update(turn, error=error, hint=hint)


def _hint(handle: Handle, turn: Turn, fault: Fault) -> Hint:
    if fault.unknown_flag:
        return ending_hints.correct_flag(handle.name, fault.unknown_flag)
    if fault.code is ErrorCode.API_ERROR and (hint := cure(fault.message, handle.name)):
        return hint
    if fault.code is ErrorCode.BUDGET:
        own, shared = handle.profile.max_cost, handle.settings.budget
        is_a_task = handle.run_id is not None
        return ending_hints.budget_hint(handle.name, handle.cost_usd, own, is_a_task, shared)
    return ending_hints.hint(fault.code, handle.name, turn.timeout)
