"""Gives a handle work, stops its turns and closes it, inside a transaction."""

import time

from bridge.lifecycle import handoff, moved_project, turns
from bridge.lifecycle.turn_hints import start_again
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.model.errors import Refused
from bridge.model.hints import advise
from bridge.model.settings import Settings
from bridge.model.states import TurnState
from bridge.rules import ending_hints
from bridge.store.ledger import Transaction
from bridge.store.rows import Handle, Process, Turn
from bridge.system import namespaces

_WHILE_QUEUED = Fault(ErrorCode.STOPPED, "it was stopped while queued")
_UNCHECKED = Fault(ErrorCode.STOPPED, "it was stopped before its check passed")


def check_open(handle: Handle) -> None:
    if handle.closed_at is not None:
        hint = start_again(handle)
        raise Refused(ErrorCode.HANDLE_CLOSED, f"{handle.name} is closed", hint)


def check_may_work(handle: Handle) -> None:
    check_open(handle)
    spent, limit = handle.cost_usd, handle.profile.max_cost
    if fault := ending_hints.budget_fault(handle.name, spent, limit, then_retry=False):
        raise fault.as_refusal()


def give_work(tx: Transaction, handle: Handle, settings: Settings) -> Handle:
    """Check that the handle may take more work, and give it this caller's settings."""
    handle = moved_project.update_paths(tx, tx.fresh(handle))
    check_may_work(handle)
    if tx.has_queue(handle.id):
        settings = settings.with_limits_of(handle.settings)
    return tx.update(handle, settings=settings)


def halt(tx: Transaction, handle: Handle) -> list[Turn]:
    """Record a stop of all the handle's work, and return the turns that were unfinished.

    The caller ends the process after the commit, so the stop holds even if the caller dies first.
    """
    queue, invocation = tx.unfinished(handle.id), tx.running(handle.id)
    if process := tx.running_process(handle.id):
        abort(tx, process, ErrorCode.STOPPED)
    if queue and _process_of(tx, queue[0]):
        turns.stop_behind(tx, handle, tx.update(queue[0], replaced_by=None))
    elif queue:
        _end_at_once(tx, queue[0])
    if not invocation and (generation := tx.due_digest(handle.id)):
        handoff.postpone(tx, generation, "it was stopped")
    return queue


def halt_turn(tx: Transaction, turn: Turn) -> list[Turn]:
    """Stop one turn. A queued turn just leaves the queue, and a running turn stops the handle."""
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
    head = tx.head(handle.id)
    if head is None:
        return new
    # The caller asked for this stop, and wants only the new turn's answer.
    head = tx.update(head, replaced_by=new.number, delivered=True)
    place = min(turn.place for turn in tx.unfinished(handle.id)) - 1
    if process := _process_of(tx, head):
        abort(tx, process, ErrorCode.STOPPED)
    else:
        _end_at_once(tx, head)
    return new._replace(place=place, replaces=head.number, once=head.once)


def _process_of(tx: Transaction, turn: Turn) -> Process | None:
    """Return a running turn's process. It has none between its worker and its check."""
    process = tx.running_process(turn.handle_id) if turn.state is TurnState.RUNNING else None
    return process if process and process.turn == turn.number else None


def _end_at_once(tx: Transaction, turn: Turn) -> None:
    turns.end(tx, turn, _UNCHECKED if turn.state is TurnState.RUNNING else _WHILE_QUEUED)


def abort(
    tx: Transaction,
    process: Process,
    code: ErrorCode,
    cause: str = "",
    leave_to_runner: bool = False,
) -> None:
    """Record that a process must be ended early.

    The caller then ends the process, unless that is left to the runner.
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
    """Close all the handles, or none if one is busy and `force` is not set.

    The caller must then end the aborted processes with `end_aborted`.
    """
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
