"""Closing the books on an invocation whose process is gone.

Any process may do it, and several may try at once: the files are read outside the transaction, and
only the first to commit counts.
"""

import time

from bridge.invocation.evidence import Evidence, examine
from bridge.invocation.process import tree_of
from bridge.lifecycle import generations, handoff, turns
from bridge.rules.endings import Code, Fault
from bridge.rules.recycling import RetireReason
from bridge.rules.states import Job
from bridge.rules.supervision import fault_after_abort
from bridge.rules.usage import add_costs
from bridge.store.files import write_whole
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger, Transaction
from bridge.store.rows import Generation, Handle, Invocation


def settle(ledger: Ledger, invocation: Invocation, watched: bool) -> None:
    """`watched` says that it ended just now; otherwise its last write dates the end."""
    handle = ledger.handle(invocation.handle_id)
    keep = handle.settings.keep_background and not ledger.fresh(invocation).abort
    # Its descendants go first, so that nothing writes to the files that are about to be read.
    if not keep or examine(ledger, invocation).fault:
        tree_of(invocation).end()
    evidence = examine(ledger, invocation)
    if ledger.fresh(invocation).ended_at is not None:
        return
    if invocation.turn and not evidence.fault:  # before the transaction, since it may be large
        path = HandleFiles(ledger.project, handle).answer(invocation.turn)
        write_whole(path, evidence.answer.encode())
    with ledger.write() as tx:
        invocation = tx.fresh(invocation)
        if invocation.ended_at is None:
            _close_books(tx, invocation, evidence, time.time() if watched else evidence.last_write)


def _close_books(tx: Transaction, invocation: Invocation, evidence: Evidence, at: float) -> None:
    handle, fault = tx.handle(invocation.handle_id), evidence.fault
    if invocation.abort and invocation.aborted_at:
        printed_before = invocation.aborted_at - evidence.printed_at
        allowed = invocation.deadline - invocation.started_at
        fault = fault_after_abort(invocation.abort, fault, printed_before, allowed)
    invocation = tx.update(
        invocation,
        ended_at=at,
        outcome=fault.code if fault else "done",
        usage=evidence.spend.usage,
        cost_usd=evidence.spend.cost_usd,
    )
    _charge_handle(tx, handle, evidence)
    generation = _charge_generation(tx, handle, invocation, evidence)
    if invocation.job is Job.TURN:
        _conclude_turn(tx, handle, invocation, generation, evidence, fault)
    elif generation.digest_due and fault:
        handoff.fall_back(tx, generation, fault.message)
    elif generation.digest_due:
        handoff.take_answer(tx, generation, evidence.answer)


def _charge_handle(tx: Transaction, handle: Handle, evidence: Evidence) -> None:
    usage, cost = evidence.spend
    tx.update(
        handle,
        usage=handle.usage + usage,
        cost_usd=add_costs(handle.cost_usd, cost or 0.0),
        unknown_costs=handle.unknown_costs + (cost is None),
    )


def _charge_generation(
    tx: Transaction, handle: Handle, invocation: Invocation, evidence: Evidence
) -> Generation:
    generation = tx.generation(handle.id, invocation.generation)
    meter = generation.meter
    meter = meter._replace(
        tokens=meter.tokens + evidence.own_usage.counted(handle.settings.count_cache_reads),
        context_window=evidence.context_window or meter.context_window,
        compacted=meter.compacted or evidence.tally.compacted,
    )
    if evidence.reached_model:
        meter = meter._replace(context_tokens=evidence.tally.context_tokens)
    resumable = generation.resumable or evidence.reached_model
    return tx.update(
        generation,
        meter=meter,
        resumable=resumable,
        model=evidence.model if resumable else None,
        pinned_model=generation.pinned_model if generation.resumable else evidence.marked_model,
        carried=evidence.carried,
        read_to=evidence.transcript_to,
    )


def _conclude_turn(
    tx: Transaction,
    handle: Handle,
    invocation: Invocation,
    generation: Generation,
    evidence: Evidence,
    fault: Fault | None,
) -> None:
    assert invocation.ended_at is not None
    turn = turns.warn(tx, tx.turn(handle.id, invocation.turn), *evidence.warnings)
    turn = tx.update(
        turn,
        usage=turn.usage + evidence.spend.usage,
        cost_usd=add_costs(turn.cost_usd, evidence.spend.cost_usd),
        run_s=turn.run_s + max(invocation.ended_at - invocation.started_at, 0.0),
        effort_observed=(evidence.tally.efforts or [turn.effort_observed])[-1],
        may_have_acted=turn.may_have_acted or evidence.may_have_acted,
    )
    lost = generation.resumable and (
        evidence.in_other_session or bool(fault and fault.session_lost)
    )
    if lost:
        generation = generations.retire(tx, generation, RetireReason.LOST)
    turns.retry_or_end(tx, turn, fault)
    generation = tx.fresh(generation)
    if generation.digest_due and (lost or invocation.abort == Code.STOPPED):
        handoff.fall_back(tx, generation, "its session is lost" if lost else "it was stopped")
