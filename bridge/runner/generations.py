"""Starting and retiring generations. Every function runs inside a transaction."""

from typing import Any

from bridge.claude.command import new_session_id
from bridge.rules.effort import Effort, higher
from bridge.rules.recycling import RetireReason
from bridge.store.files import set_aside
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Generation, Handle, Turn


def begin(ledger: Ledger, handle: Handle, number: int, effort: Effort) -> Generation:
    set_aside(HandleFiles(ledger.project, handle).digest(number))
    return ledger.insert(Generation(handle.id, number, effort, new_session_id()))


def retire(ledger: Ledger, generation: Generation, reason: RetireReason) -> Generation:
    """It takes no more work, and its digest is due."""
    ledger.log(generation.handle_id, "retired", f"generation {generation.number}: {reason}")
    return ledger.update(generation, retired=reason, digest_due=True)


def place(ledger: Ledger, handle: Handle, turn: Turn) -> Turn | None:
    """Give the turn at the head of the queue its session, or None while a digest comes first."""
    generation = ledger.generation(handle.id)
    effort = turn.effort
    if generation.warm and not generation.retired:
        effort = higher(effort, generation.effort)  # warm beats cold
        if effort != generation.effort:
            generation = retire(ledger, generation, RetireReason.EFFORT)
    if generation.digest_due:
        return None
    if generation.retired:
        generation = begin(ledger, handle, generation.number + 1, effort)
    changes: dict[str, Any] = {} if effort == generation.effort else {"effort": effort}
    # A session that died before it reached the model may refuse both --resume and --session-id.
    if generation.session_used and not generation.warm:
        changes |= {"session_id": new_session_id(), "session_used": False}
    if changes:
        generation = ledger.update(generation, **changes)
    if (turn.session_id, turn.effort) == (generation.session_id, effort):
        return turn
    return ledger.update(
        turn,
        generation=generation.number,
        session_id=generation.session_id,
        effort=effort,
        meter=generation.meter,
    )
