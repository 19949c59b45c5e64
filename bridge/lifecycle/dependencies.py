"""Turns that wait for other turns, to attach an answer or to fork a session.

A turn waits only for turns that were accepted before it, and holds no slot while it waits, so turns
can't deadlock.
"""

from bridge.lifecycle import handoff, moved_project, turns
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import Fault, TurnWarning
from bridge.model.hints import advise
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Generation, Handle, Turn


def is_decided(ledger: Reader, turn: Turn) -> bool:
    """True if the wait is over: all awaited turns are done, or one has failed or was stopped."""
    awaited = [ledger.turn_by_id(one) for one in turn.awaited]
    if any(one.state.ended and (one.error or turns.strict_failure(one)) for one in awaited):
        return True
    source_id = ledger.latest_generation(turn.handle_id).source_id
    digest_due = source_id and ledger.due_digest(source_id)
    return all(one.state.ended for one in awaited) and not digest_due


def release(tx: Transaction, handle: Handle, turn: Turn) -> None:
    """Unblock the turn at the head of a queue if the turns that it waits for are done.

    The turn is stopped if one of them has failed, also by `--strict` alone, or was stopped.
    """
    if not is_decided(tx, turn):
        return
    for awaited in map(tx.turn_by_id, turn.awaited):
        ref = f"{tx.handle(awaited.handle_id).name}#{awaited.number}"
        if awaited.state.ended and awaited.error:
            cause = f"it waited for {ref}, which ended as {awaited.error.code}"
            turns.end(tx, turn, Fault(ErrorCode.STOPPED, cause))
            return
        if awaited.state.ended and (shortfall := turns.strict_failure(awaited)):
            cause = f"it waited for {ref}, which --strict fails: {shortfall.message}"
            hint = advise("to go on with that answer anyway, run {}", ["retry", handle.name])
            # A turn that is done can't be run again, so a retry no longer waits for it.
            turn = tx.update(turn, awaited=tuple(one for one in turn.awaited if one != awaited.id))
            turns.end(tx, turn, Fault(ErrorCode.STOPPED, cause, hint=hint))
            return
    generation = tx.latest_generation(handle.id)
    if generation.source_id:
        _fork(
            tx,
            handle,
            generation,
            turn,
            moved_project.update_paths(tx, tx.handle(generation.source_id)),
        )
    tx.update(turn, blocked=False)


def _fork(tx: Transaction, handle: Handle, own: Generation, turn: Turn, source: Handle) -> None:
    """Make a handle's first session a fork of the source handle's session.

    A retired session takes no more work, so its fork starts from its handoff instead.
    """
    origin = tx.latest_generation(source.id)
    session = origin.session_id if origin.resumable else origin.fork_of
    keeps_model = handle.profile.agent == source.profile.agent  # Another agent may name its own.
    tx.update(own, source_id=None, pinned_model=origin.pinned_model if keeps_model else None)
    tx.update(handle, notes=(*source.notes, *handle.notes))  # Notes may report an undo.
    if session and not origin.retired:
        tx.update(own, fork_of=session, meter=origin.meter._replace(resumes=0))
        if tx.running(source.id):
            said = f"{source.name} was in mid-turn, so the fork knows only a part of that turn"
            turns.warn(tx, turn, TurnWarning(WarningCode.FORK_OF_BUSY, said))
        return
    if origin.retired and not origin.digest_source:
        handoff.fall_back(tx, origin, "it was closed first")
    if origin.retired or handoff.started_from(tx, source, origin):
        said = f"{source.name}'s session has retired, so the fork starts from its handoff"
    else:
        said = f"{source.name} never answered, so the fork starts from nothing"
    turns.warn(tx, turn, TurnWarning(WarningCode.FORK_OF_RETIRED, f"{said}, with no cache"))


def first_answer_of(ledger: Reader, source: Handle) -> Turn | None:
    """Return the turn that a fork must wait for, if its source has no session to fork yet."""
    generation = ledger.latest_generation(source.id)
    return None if generation.resumable or generation.retired else ledger.head(source.id)
