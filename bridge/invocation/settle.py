"""Closing the books on an invocation whose process is gone.

Any process may do it, and several may try at once: the files are read outside the transaction, and
only the first to commit counts.
"""

import os
import zlib
from contextlib import suppress

from bridge.claude.entries import modified, size_of
from bridge.claude.judge import MESSAGE_WIDTH
from bridge.invocation.evidence import Evidence, examine
from bridge.invocation.process import age_of, on_this_boot, tree_of
from bridge.lifecycle import generations, handoff, turns
from bridge.rules.endings import Code, Fault, TurnWarning
from bridge.rules.masking import secrets_of, without
from bridge.rules.recycling import RetireReason
from bridge.rules.states import Job
from bridge.rules.supervision import fault_after_abort
from bridge.rules.text import one_line
from bridge.rules.usage import add_costs
from bridge.store.faults import file_fault
from bridge.store.files import read_text, write_new, write_whole
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger, Transaction
from bridge.store.rows import Generation, Handle, Invocation
from bridge.store.space import make_room

_SCRUB_BYTES = 256 * 1024
_NOTICES_KEPT = 100


def settle(ledger: Ledger, invocation: Invocation, watched: bool) -> None:
    """`watched` says that it ended just now; otherwise its last write dates the end."""
    handle = ledger.handle(invocation.handle_id)
    files = HandleFiles(ledger.project, handle)
    own = files.invocation(invocation.folder)
    stopped_at = modified(own.stopped)
    keep = handle.settings.keep_background and not (stopped_at or ledger.fresh(invocation).abort)
    # Its descendants go first, so that nothing writes to the files that are about to be read.
    if not keep or examine(ledger, invocation).fault:
        tree_of(ledger, invocation).end()
    evidence = examine(ledger, invocation)
    if ledger.fresh(invocation).ended_at is not None:
        return
    make_room(ledger.project)
    if invocation.turn and not evidence.fault:  # before the transaction, since it may be large
        evidence = _keep_answer(files.answer(invocation.turn), evidence)
    with ledger.write() as tx:
        invocation = tx.fresh(invocation)
        if invocation.ended_at is not None:
            return
        if stopped_at and not invocation.abort:
            invocation = tx.update(invocation, abort=Code.STOPPED, aborted_at=stopped_at)
        _close_books(tx, invocation, evidence, _run_time(invocation, evidence, watched))
    _scrub([own.stderr, own.stdout] if evidence.fault else [own.stderr], handle)


def _keep_answer(path: str, evidence: Evidence) -> Evidence:
    """On a full disk this raises, and the next command settles it. Other trouble fails the turn."""
    try:
        write_whole(path, evidence.answer.encode())
    except (OSError, MemoryError) as error:
        if isinstance(error, OSError) and file_fault(error).code in ("disk_full", "read_only"):
            raise
        fault = Fault(Code.NO_RESULT, f"its answer can't be kept: {error!r}")
        return evidence._replace(fault=fault)
    return evidence


def _run_time(invocation: Invocation, evidence: Evidence, watched: bool) -> float:
    by_files = max(evidence.last_write - invocation.started_at, 0.0)
    if not on_this_boot(invocation):
        return by_files
    return age_of(invocation) if watched else min(by_files, age_of(invocation))


def _scrub(paths: list[str], handle: Handle) -> None:
    """Take the environment's secrets out of what `claude` complained."""
    for path in paths:
        with suppress(OSError):
            if 0 < size_of(path) <= _SCRUB_BYTES:
                text = read_text(path)
                clean = without(text, secrets_of(os.environ, None, handle.secret_marks))
                if clean != text:
                    write_new(path, clean.encode())


def _close_books(tx: Transaction, invocation: Invocation, evidence: Evidence, run_s: float) -> None:
    handle, fault = tx.handle(invocation.handle_id), evidence.fault
    if invocation.abort and invocation.aborted_at:
        printed_before = invocation.aborted_at - evidence.printed_at
        fault = fault_after_abort(invocation.abort, fault, printed_before, invocation.allowed_s)
    invocation = tx.update(
        invocation,
        ended_at=invocation.started_at + run_s,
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
        fork_of=None if resumable else generation.fork_of,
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
    warnings = [*evidence.warnings, *_new_notices(tx, handle, evidence.notices)]
    turn = turns.warn(tx, tx.turn(handle.id, invocation.turn), *warnings)
    turn = tx.update(
        turn,
        usage=turn.usage + evidence.spend.usage,
        cost_usd=add_costs(turn.cost_usd, evidence.spend.cost_usd),
        run_s=turn.run_s + max(invocation.ended_at - invocation.started_at, 0.0),
        effort_observed=(evidence.tally.efforts or [turn.effort_observed])[-1],
        effort_applied=bool(evidence.tally.efforts) or evidence.tally.context_tokens is None,
        may_have_acted=turn.may_have_acted or evidence.may_have_acted,
    )
    if evidence.reached_model:
        tx.update(handle, notes=handle.notes[invocation.notes_sent :])
    has_history = generation.resumable or generation.fork_of is not None
    lost = has_history and (evidence.in_other_session or bool(fault and fault.session_lost))
    if lost:
        generation = generations.retire(tx, generation, RetireReason.LOST)
    turns.retry_or_end(tx, turn, fault)
    generation = tx.fresh(generation)
    if generation.digest_due and (lost or invocation.abort == Code.STOPPED):
        handoff.fall_back(tx, generation, "its session is lost" if lost else "it was stopped")


def _new_notices(tx: Transaction, handle: Handle, lines: list[str]) -> list[TurnWarning]:
    """Some releases print the same notice on every turn, and a handle's caller needs it once."""
    new = [line for line in lines if zlib.crc32(line.encode()) not in handle.notices_seen]
    if not new:
        return []
    seen = (*handle.notices_seen, *(zlib.crc32(line.encode()) for line in new))
    tx.update(handle, notices_seen=seen[-_NOTICES_KEPT:])
    return [TurnWarning("claude_stderr", f"claude said: {one_line(' '.join(new), MESSAGE_WIDTH)}")]
