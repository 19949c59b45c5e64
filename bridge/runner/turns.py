"""Ending turns, and all that must be committed with an ending. Each runs inside a transaction."""

import time

from bridge.rules import endings
from bridge.rules.endings import Code, Fault, TurnError, TurnWarning
from bridge.rules.figures import duration, iso_utc
from bridge.rules.recycling import RetireReason, retirement_reason
from bridge.rules.states import TurnState
from bridge.rules.values import plain
from bridge.runner import generations, handoff
from bridge.store.database import file_fault
from bridge.store.files import publish
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.reports import turn_result
from bridge.store.rows import Generation, Handle, Turn

# After these a digest request would be refused too, or would defy the caller.
_NO_DIGEST_AFTER = (Code.USAGE_LIMIT, Code.AUTH, Code.STOPPED)


def warn(ledger: Ledger, turn: Turn, *warnings: TurnWarning) -> Turn:
    turn = ledger.fresh(turn)
    return ledger.update(turn, warnings=tuple(dict.fromkeys(turn.warnings + warnings)))


def retry_or_end(ledger: Ledger, turn: Turn, fault: Fault | None) -> None:
    """After an invocation: queue the turn again if its fault allows, or else end it."""
    handle, now = ledger.handle(turn.handle_id), time.time()
    attempt = fault and endings.next_attempt(fault, turn.attempts, handle.settings, now)
    if not fault or not attempt:
        end(ledger, turn, fault)
        return
    when, attempts = attempt
    error = _error(handle, fault)
    ledger.move(turn, TurnState.QUEUED, attempts=attempts, not_before=when, error=error)
    how = "on a successor" if fault.session_lost else f"in {duration(when - now)}"
    ledger.log(handle.id, "retrying", f"{handle.name}#{turn.number} {how}: {fault.message}")


def end(ledger: Ledger, turn: Turn, fault: Fault | None) -> None:
    """End the turn, retire its generation if that is worn out, and stop what depended on it."""
    handle = ledger.handle(turn.handle_id)
    generation = ledger.generation(handle.id)
    if not generation.retired and (reason := _reason_to_retire(handle, generation, fault)):
        generation = generations.retire(ledger, generation, reason)
    if turn.generation == generation.number:
        turn = ledger.update(turn, meter=generation.meter, retired=generation.retired)
    _finish(ledger, handle, turn, fault)
    if fault:
        stop_behind(ledger, handle, turn)
        unasked = generation.digest_due and not ledger.running(handle.id)
        if unasked and fault.code in _NO_DIGEST_AFTER:
            handoff.fall_back(ledger, generation, f"the turn ended as {fault.code}")
    elif handle.one_turn:
        close(ledger, handle)


def stop_behind(ledger: Ledger, handle: Handle, first: Turn) -> None:
    """The turns queued behind one that failed or is being stopped were written to follow it."""
    fault = Fault(Code.STOPPED, f"it was queued behind {handle.name}#{first.number}")
    for turn in ledger.unfinished(handle.id):
        if turn.number > first.number:
            _finish(ledger, handle, ledger.update(turn, behind=first.number), fault)


def close(ledger: Ledger, handle: Handle) -> None:
    ledger.update(handle, closed_at=time.time())
    if (generation := ledger.generation(handle.id)).digest_due:
        ledger.update(generation, digest_due=False, digest=None)
    ledger.log(handle.id, "closed", handle.name)


def _reason_to_retire(
    handle: Handle, generation: Generation, fault: Fault | None
) -> RetireReason | None:
    closing = handle.closed_at or (handle.one_turn and not fault)
    if closing or not generation.warm:
        return None
    worn = retirement_reason(generation.meter, handle.launch.max_tokens, handle.launch.max_resumes)
    return worn or (RetireReason.MANUAL if generation.recycle_asked else None)


def _finish(ledger: Ledger, handle: Handle, turn: Turn, fault: Fault | None) -> None:
    import orjson

    state = TurnState.DONE
    if fault:
        state = TurnState.STOPPED if fault.code is Code.STOPPED else TurnState.FAILED
    path = HandleFiles(ledger.project, handle).report(turn.number)
    turn = ledger.move(turn, state, error=fault and _error(handle, fault), report_path=path)
    report = orjson.dumps(plain(turn_result(ledger, turn)), option=orjson.OPT_APPEND_NEWLINE)
    try:
        publish(path, report)  # before the commit: whoever sees the ending can read the report
    except OSError as error:
        ledger.update(turn, report_path=None)
        warn(ledger, turn, TurnWarning("report_unpublished", file_fault(error).message))
    why = f"({fault.code}): {fault.message}" if fault else f"in {duration(turn.run_s)}"
    ledger.log(handle.id, state, f"{handle.name}#{turn.number} {why}")


def _error(handle: Handle, fault: Fault) -> TurnError:
    resets_at = iso_utc(fault.resets_at) if fault.resets_at else None
    return TurnError(fault.code, fault.message, endings.hint(fault.code, handle.name), resets_at)
