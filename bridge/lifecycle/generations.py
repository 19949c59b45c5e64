"""Starts and retires a handle's generations, and assigns each turn to one."""

from typing import Any

from bridge.claude.launch.command import new_session_id
from bridge.lifecycle import handoff
from bridge.model import events
from bridge.model.effort import Effort, higher
from bridge.model.states import RetireReason
from bridge.rules.recycling import retirement_reason
from bridge.store.files import set_aside
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Generation, Handle, Turn


def begin(
    tx: Transaction, handle: Handle, number: int, effort: Effort, model: str | None = None
) -> Generation:
    """Start a generation with a new session id."""
    set_aside(HandleFiles(tx.project, handle).digest(number))
    return tx.insert(Generation(handle.id, number, effort, new_session_id(), pinned_model=model))


def retire(tx: Transaction, generation: Generation, reason: RetireReason) -> Generation:
    """Retire a generation, so that it takes no more turns and its digest becomes due."""
    tx.log(generation.handle_id, events.Retired(generation.number, reason))
    return tx.update(generation, retired=reason, digest_due=True)


def effort_to_keep(ledger: Reader, handle: Handle) -> Effort | None:
    """Return the lowest effort that a new turn can have, or None if it will start a session."""
    generation, queued = ledger.latest_generation(handle.id), ledger.queue_length(handle.id)
    limit = retirement_reason(
        generation.meter, handle.profile.max_tokens, handle.profile.max_resumes
    )
    is_asked_to = generation.recycle_asked and not generation.retired
    retires_next = is_asked_to or (generation.is_live and limit)
    if retires_next and queued <= 1:
        return None
    if generation.is_live:
        return higher(handle.effort, generation.effort)
    return handle.effort if queued else None


def assign_session(tx: Transaction, handle: Handle, turn: Turn) -> Turn | None:
    """Assign the turn at the head of the queue to a session, and return the updated turn.

    Returns None if the retiring generation's digest must be written first.
    """
    generation = tx.latest_generation(handle.id)
    effort = turn.effort
    if generation.is_live:
        # Never lower the effort: that would lose the session's prompt cache, which is worth more.
        effort = higher(effort, generation.effort)
        limits = handle.profile.max_tokens, handle.profile.max_resumes
        reason = retirement_reason(generation.meter, *limits)
        if effort != generation.effort:
            generation = retire(tx, generation, RetireReason.EFFORT)
        elif reason and not turn.launches:  # The limits were lowered since the last turn.
            generation = retire(tx, generation, reason)
    if giver := handoff.handing_over(tx, generation):
        handoff.ask_again_before(tx, giver, turn)
    if tx.due_digest(handle.id):
        return None
    if generation.retired:
        generation = begin(tx, handle, generation.number + 1, effort, generation.pinned_model)
    changes: dict[str, Any] = {} if effort == generation.effort else {"effort": effort}
    # A session that died before it reached the model may refuse both --resume and --session-id.
    if generation.session_used and not generation.resumable:
        changes |= {"session_id": new_session_id(), "session_used": False}
    if changes:
        generation = tx.update(generation, **changes)
    if turn.replaces and not turn.recycled and generation.has_history:
        cut_short = tx.turn(handle.id, turn.replaces)  # Nobody is shown its status line.
        if cut_short.recycled and cut_short.generation == generation.number:
            handoff.announce(tx, handle, generation, turn)
            turn = tx.fresh(turn)
    if (turn.session_id, turn.effort) == (generation.session_id, effort):
        return turn
    return tx.update(
        turn,
        generation=generation.number,
        session_id=generation.session_id,
        effort=effort,
        meter=generation.meter,
    )
