"""Giving a handle work, halting it, and closing it."""

import time

from bridge.lifecycle import handoff, moved_project, turns
from bridge.model import endings
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.model.errors import Refused
from bridge.model.hints import advise
from bridge.model.settings import Settings
from bridge.model.states import TurnState
from bridge.store.ledger import Transaction
from bridge.store.rows import Handle, Process, Turn
from bridge.system import namespaces

_WHILE_QUEUED = Fault(ErrorCode.STOPPED, "it was stopped while queued")


def check_open(handle: Handle) -> None:
    if handle.closed_at is not None:
        hint = advise("run {} to start it afresh", ["spawn", handle.name, "PROMPT"])
        raise Refused(ErrorCode.HANDLE_CLOSED, f"{handle.name} is closed", hint)


def check_may_work(handle: Handle) -> None:
    check_open(handle)
    spent, limit = handle.cost_usd, handle.profile.max_cost
    if fault := endings.budget_fault(handle.name, spent, limit, then_retry=False):
        raise Refused(fault.code, fault.message, fault.hint or "")


def give_work(tx: Transaction, handle: Handle, settings: Settings) -> Handle:
    """Check that the handle may take more work, and give it this caller's settings."""
    handle = moved_project.update_paths(tx, tx.fresh(handle))
    check_may_work(handle)
    return tx.update(handle, settings=settings)


def halt(tx: Transaction, handle: Handle) -> list[Turn]:
    """Commit the stop, so that it holds even if we die before the process is ended."""
    queue, invocation = tx.unfinished(handle.id), tx.running(handle.id)
    if process := tx.running_process(handle.id):
        abort(tx, process, ErrorCode.STOPPED)
    if queue and queue[0].state is TurnState.RUNNING:
        turns.stop_behind(tx, handle, tx.update(queue[0], replaced_by=None))
    elif queue:
        turns.end(tx, queue[0], _WHILE_QUEUED)
    if not invocation and (generation := tx.latest_generation(handle.id)).digest_due:
        handoff.fall_back(tx, generation, "it was stopped")
    return queue


def halt_turn(tx: Transaction, turn: Turn) -> list[Turn]:
    """A queued turn is taken out, and the others go on. A running one is its handle's stop."""
    turn, handle = tx.fresh(turn), tx.handle(turn.handle_id)
    if turn.state is TurnState.RUNNING:
        return halt(tx, handle)
    if turn.state.ended:
        return []
    turns.finish(tx, handle, turn, _WHILE_QUEUED)
    process = tx.running_process(handle.id)
    if process and process.turn == turn.number:  # its `worktree_setup`
        abort(tx, process, ErrorCode.STOPPED)
    return [turn]


def interrupt(tx: Transaction, handle: Handle, new: Turn) -> Turn:
    """Stop the turn at the head of the queue. Returns `new`, which is to take its place."""
    head, invocation = tx.head(handle.id), tx.running(handle.id)
    if head is None:
        return new
    # Its caller knows that it was stopped, and wants the answer of the new one.
    head = tx.update(head, replaced_by=new.number, delivered=True)
    place = min(turn.place for turn in tx.unfinished(handle.id)) - 1
    if invocation and head.state is TurnState.RUNNING:
        abort(tx, tx.process_of(invocation), ErrorCode.STOPPED)
    else:
        turns.end(tx, head, _WHILE_QUEUED)
    return new._replace(place=place, replaces=head.number, once=head.once)


def abort(
    tx: Transaction,
    process: Process,
    code: ErrorCode,
    cause: str = "",
    leave_to_runner: bool = False,
) -> None:
    """Record that it is to be ended early.

    Its caller then ends it, unless that is left to the runner.
    """
    if tx.fresh(process).is_wanted:
        tx.update(
            process,
            abort=code,
            abort_cause=cause,
            aborted_at=time.time(),
            abort_left_to_runner=leave_to_runner or not namespaces.can_see(process.namespace),
        )


def close_all(tx: Transaction, chosen: list[Handle], force: bool) -> None:
    """Every one, or none if one is busy. What this aborts is then ended by `end_aborted`."""
    for handle in chosen:
        if not force and (head := tx.head(handle.id)):
            raise Refused(
                ErrorCode.TURN_UNFINISHED,
                f"{handle.name}#{head.number} is still {head.state}",
                advise("run {}, or close it with --force", ["wait", handle.name]),
            )
    for handle in chosen:
        if handle.closed_at is None:
            turns.close(tx, handle)
        halt(tx, handle)
