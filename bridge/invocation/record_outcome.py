"""Recording an ended invocation: what it cost, and what that means for its turn or its digest."""

import re
import zlib

from bridge.checks import verdict
from bridge.claude.launch.flags import by_name
from bridge.claude.outcome.ending import MESSAGE_WIDTH
from bridge.invocation import budget
from bridge.invocation.missing_permission import options_to_allow, permission_fault
from bridge.invocation.prompt import has_shorter_handoff
from bridge.invocation.read_outcome import Outcome
from bridge.lifecycle import approvals, generations, handoff, messages, turns
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import Fault, TurnWarning
from bridge.model.states import Job, RetireReason
from bridge.model.usage import add_costs
from bridge.rules.supervision import fault_after_abort
from bridge.rules.task_plan import why_blocked
from bridge.store.ledger import Transaction
from bridge.store.rows import Generation, Handle, Invocation, Process
from bridge.util.text import one_line

_NOTICES_KEPT = 100


def record_outcome(
    tx: Transaction, invocation: Invocation, process: Process, outcome: Outcome, run_s: float
) -> None:
    handle, fault = tx.handle(invocation.handle_id), outcome.fault
    if process.abort and process.aborted_at:
        printed_before = process.aborted_at - outcome.printed_at
        fault = fault_after_abort(
            process.abort, fault, printed_before, process.allowed_s, process.abort_cause
        )
    invocation = tx.update(
        invocation,
        ended_at=invocation.started_at + run_s,
        outcome=fault.code if fault else "done",
        usage=outcome.spend.usage,
        cost_usd=outcome.spend.cost_usd,
        cost_partial=outcome.cost_partial,
    )
    _charge_handle(tx, handle, outcome)
    generation = _charge_generation(tx, handle, invocation, outcome)
    if fault and fault.code is ErrorCode.BUDGET:
        fault = budget.unmeasurable(tx, tx.fresh(handle)) or fault
    if invocation.job is Job.TURN:
        _conclude_turn(tx, handle, invocation, generation, outcome, fault)
    elif generation.digest_due:
        _conclude_digest(tx, generation, outcome, fault)


def _conclude_digest(
    tx: Transaction, generation: Generation, outcome: Outcome, fault: Fault | None
) -> None:
    if fault is None:
        handoff.take_answer(tx, generation, outcome.answer)
    elif fault.code is ErrorCode.STOPPED:
        handoff.postpone(tx, generation, fault.message)
    else:
        handoff.fall_back(tx, generation, fault.message, fault.session_lost)


def _charge_handle(tx: Transaction, handle: Handle, outcome: Outcome) -> None:
    usage, cost = outcome.spend
    tx.update(
        handle,
        usage=handle.usage + usage,
        cost_usd=add_costs(handle.cost_usd, cost or 0.0),
        unknown_costs=handle.unknown_costs + outcome.cost_partial,
    )


def _charge_generation(
    tx: Transaction, handle: Handle, invocation: Invocation, outcome: Outcome
) -> Generation:
    generation = tx.generation(handle.id, invocation.generation)
    meter = generation.meter
    meter = meter._replace(
        tokens=meter.tokens + outcome.own_usage.counted(handle.settings.count_cache_reads),
        context_window=outcome.context_window or meter.context_window,
        compacted=meter.compacted or outcome.transcript_usage.compacted,
    )
    if outcome.reached_model:
        meter = meter._replace(context_tokens=outcome.transcript_usage.context_tokens)
    turn = tx.turn(handle.id, invocation.turn) if invocation.turn else None
    if turn and invocation.resumed and not (turn.reached_model or outcome.reached_model):
        meter = meter._replace(resumes=max(meter.resumes - 1, 0))  # its launch had counted one
    # A turn that interrupts this one continues in the same session, even if that has no reply yet.
    replaced = turn and turn.replaced_by
    took_prompt = outcome.added_context is not None
    resumable = generation.resumable or outcome.reached_model or bool(replaced and took_prompt)
    return tx.update(
        generation,
        meter=meter,
        resumable=resumable,
        model=outcome.model if resumable else None,
        model_asked=invocation.model_asked,
        pinned_model=generation.pinned_model or _model_to_pin(handle, outcome),
        carried=outcome.carried,
        read_to=outcome.transcript_to,
        fork_of=None if resumable else generation.fork_of,
    )


def _model_to_pin(handle: Handle, outcome: Outcome) -> str | None:
    """Return the model that answered, unless it only stood in for an overloaded one."""
    model = outcome.model_id if outcome.reached_model else None
    fallbacks = by_name(handle.profile.flags).get("--fallback-model", [])
    names = re.split(r"[=,]", ",".join(fallbacks))[1:]
    return None if model is None or any(name in model for name in names) else model


def _conclude_turn(
    tx: Transaction,
    handle: Handle,
    invocation: Invocation,
    generation: Generation,
    outcome: Outcome,
    fault: Fault | None,
) -> None:
    assert invocation.ended_at is not None
    warnings = [*outcome.warnings, *_new_notices(tx, handle, outcome.notices)]
    warnings += approvals.close_all(tx, invocation)
    run_s = invocation.ended_at - invocation.started_at - approvals.waited_s(tx, invocation)
    if not fault and (fault := permission_fault(handle, outcome.denials, invocation.started_at)):
        # The error replaces this warning, which would still be there after a retry.
        warnings = [one for one in warnings if one.code != WarningCode.PERMISSION_DENIED]
    reason = why_blocked(outcome.answer, outcome.data) if handle.task and not fault else None
    if reason is not None:
        fault = Fault(
            ErrorCode.WORKER_BLOCKED, one_line(reason, MESSAGE_WIDTH) or "it gave no reason"
        )
    turn = turns.warn(tx, tx.turn(handle.id, invocation.turn), *warnings)
    turn = tx.update(
        turn,
        usage=turn.usage + outcome.spend.usage,
        cost_usd=add_costs(turn.cost_usd, outcome.spend.cost_usd),
        run_s=turn.run_s + max(run_s, 0.0),
        cost_partial=turn.cost_partial or outcome.cost_partial,
        denied=(*turn.denied, *outcome.denied),
        remedy=options_to_allow(outcome.denials) or turn.remedy,
        effort_observed=(outcome.transcript_usage.efforts or [turn.effort_observed])[-1],
        effort_applied=bool(outcome.transcript_usage.efforts)
        or outcome.transcript_usage.context_tokens is None,
        may_have_acted=turn.may_have_acted or outcome.may_have_acted,
        reached_model=turn.reached_model or outcome.reached_model,
    )
    messages.confirm(tx, handle, turn, outcome.added_context)
    if outcome.reached_model:
        tx.update(handle, notes=handle.notes[invocation.notes_sent :])
    lost = generation.has_history and (
        outcome.in_other_session or bool(fault and fault.session_lost)
    )
    if lost:
        generation = generations.retire(tx, generation, RetireReason.LOST)
    stop_asked = tx.process_of(invocation).abort == ErrorCode.STOPPED
    if turn.replaced_by and fault:
        fault = Fault(ErrorCode.STOPPED, f"it was cut short for {handle.name}#{turn.replaced_by}")
    overflowed = not turn.attempts.retries and handoff.overflowed(tx, turn, fault)
    if fault and overflowed and has_shorter_handoff(tx, handle, generation, turn):
        fault = fault._replace(transient=True)
    if not fault and verdict.is_checked(handle, turn):
        verdict.await_check(tx, turn, stop_asked)
    else:
        turns.retry_or_end(tx, turn, fault, stop_asked)
    generation = tx.fresh(generation)
    if generation.digest_due and lost:
        handoff.fall_back(tx, generation, "its session is lost")
    elif generation.digest_due and stop_asked and not turn.replaced_by:
        handoff.postpone(tx, generation, "it was stopped")


def _new_notices(tx: Transaction, handle: Handle, lines: list[str]) -> list[TurnWarning]:
    """Warn once about each line of stderr. Some releases print the same notice on every turn."""
    new = [line for line in lines if zlib.crc32(line.encode()) not in handle.notices_seen]
    if not new:
        return []
    seen = (*handle.notices_seen, *(zlib.crc32(line.encode()) for line in new))
    tx.update(handle, notices_seen=seen[-_NOTICES_KEPT:])
    return [
        TurnWarning(
            WarningCode.CLAUDE_STDERR, f"claude said: {one_line(' '.join(new), MESSAGE_WIDTH)}"
        )
    ]
