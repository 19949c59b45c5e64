"""Closing the books on an invocation whose process is gone.

Any process may do it, and several may try at once: the files are read outside the transaction, and
only the first to commit counts.
"""

import time

from bridge.rules.endings import Code, Fault
from bridge.rules.figures import duration
from bridge.rules.recycling import RetireReason
from bridge.rules.usage import add_costs
from bridge.runner import generations, handoff, turns
from bridge.runner.evidence import Evidence, examine
from bridge.runner.recovery import process_of
from bridge.store.files import write_whole
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Generation, Handle, Invocation
from bridge.store.settings import MARKER_VARIABLE
from bridge.system import tree

_FILE_CLOCK_LAG_S = 0.02


def settle(ledger: Ledger, invocation: Invocation, watched: bool) -> None:
    """`watched` says that it ended just now; otherwise its last write dates the end."""
    # Its descendants go first, so that nothing writes to the files that are about to be read.
    keep = ledger.handle(invocation.handle_id).settings.keep_background
    if not keep or ledger.fresh(invocation).cut or examine(ledger, invocation).fault:
        tree.end_family(process_of(invocation), MARKER_VARIABLE, invocation.marker)
    evidence = examine(ledger, invocation)
    with ledger.transaction():
        invocation = ledger.fresh(invocation)
        if invocation.ended_at is not None:
            return
        handle = ledger.handle(invocation.handle_id)
        fault = _final_fault(invocation, evidence)
        invocation = ledger.update(
            invocation,
            ended_at=time.time() if watched else evidence.last_write,
            outcome=fault.code if fault else "done",
            usage=evidence.spend.usage,
            cost_usd=evidence.spend.cost_usd,
        )
        _charge_handle(ledger, handle, evidence)
        generation = _wear_generation(ledger, handle, invocation, evidence)
        if invocation.turn is not None:
            _conclude_turn(ledger, handle, invocation, generation, evidence, fault)
        elif generation.digest_due and fault:
            handoff.fall_back(ledger, generation, fault.message)
        elif generation.digest_due:
            handoff.take_answer(ledger, generation, evidence.answer)


def _final_fault(invocation: Invocation, evidence: Evidence) -> Fault | None:
    """Our own reason for ending it outranks its symptoms, but not an answer that it gave before.

    One printed afterwards is none: interrupted with a subagent at work, `claude` prints whatever it
    said last as a success.
    """
    if invocation.cut_at is None:
        return evidence.fault
    if not evidence.fault and evidence.printed_at < invocation.cut_at - _FILE_CLOCK_LAG_S:
        return None
    if invocation.cut == Code.STOPPED:
        return Fault(Code.STOPPED, "it was stopped on request")
    allowed = duration(invocation.deadline - invocation.started_at)
    return Fault(Code.TIMEOUT, f"it ran past the {allowed} that it had")


def _charge_handle(ledger: Ledger, handle: Handle, evidence: Evidence) -> None:
    usage, cost = evidence.spend
    ledger.update(
        handle,
        usage=handle.usage + usage,
        cost_usd=add_costs(handle.cost_usd, cost or 0.0),
        unknown_costs=handle.unknown_costs + (cost is None),
    )


def _wear_generation(
    ledger: Ledger, handle: Handle, invocation: Invocation, evidence: Evidence
) -> Generation:
    generation = ledger.generation(handle.id, invocation.generation)
    meter = generation.meter
    meter = meter._replace(
        tokens=meter.tokens + evidence.own_usage.counted(handle.settings.count_cache_reads),
        context_window=evidence.context_window or meter.context_window,
        compacted=meter.compacted or evidence.tally.compacted,
    )
    if evidence.reached_model:
        meter = meter._replace(context_tokens=evidence.tally.context_tokens)
    warm = generation.warm or evidence.reached_model
    return ledger.update(
        generation,
        meter=meter,
        warm=warm,
        model=evidence.model if warm else None,
        pinned_model=generation.pinned_model if generation.warm else evidence.marked_model,
        carried=evidence.carried,
        read_to=evidence.transcript_to,
    )


def _conclude_turn(
    ledger: Ledger,
    handle: Handle,
    invocation: Invocation,
    generation: Generation,
    evidence: Evidence,
    fault: Fault | None,
) -> None:
    assert invocation.ended_at is not None
    turn = turns.warn(ledger, ledger.turn(handle.id, invocation.turn), *evidence.warnings)
    turn = ledger.update(
        turn,
        usage=turn.usage + evidence.spend.usage,
        cost_usd=add_costs(turn.cost_usd, evidence.spend.cost_usd),
        run_s=turn.run_s + max(invocation.ended_at - invocation.started_at, 0.0),
        effort_observed=(evidence.tally.efforts or [turn.effort_observed])[-1],
        may_have_acted=turn.may_have_acted or evidence.may_have_acted,
    )
    if not fault:
        path = HandleFiles(ledger.project, handle).answer(turn.number)
        write_whole(path, evidence.answer.encode())
    lost = generation.warm and (evidence.strayed or bool(fault and fault.session_lost))
    if lost:
        generation = generations.retire(ledger, generation, RetireReason.LOST)
    turns.retry_or_end(ledger, turn, fault)
    generation = ledger.fresh(generation)
    if generation.digest_due and (lost or invocation.cut == Code.STOPPED):
        handoff.fall_back(ledger, generation, "its session is lost" if lost else "it was stopped")
