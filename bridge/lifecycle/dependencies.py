"""Turns that wait for other turns, to attach an answer or to fork a session.

A turn waits only for turns that were accepted before it, and holds no slot while it waits, so turns
can't deadlock.
"""

from bridge.store.reader import Reader
from bridge.store.rows import Turn


def is_decided(ledger: Reader, turn: Turn) -> bool:
    """True if the wait is over: all awaited turns are done, or one has failed or was stopped."""
    awaited = [ledger.turn_by_id(one) for one in turn.awaited]
    if any(one.state.ended and one.error for one in awaited):
        return True
    source_id = ledger.latest_generation(turn.handle_id).source_id
    digest_due = source_id and ledger.latest_generation(source_id).digest_due
    return all(one.state.ended for one in awaited) and not digest_due


def handles_awaited(ledger: Reader, handle_id: int) -> set[int]:
    """Return this handle's id and those of all handles that it waits for, directly or not."""
    found: set[int] = set()
    left = [handle_id]
    while left:
        one = left.pop()
        found.add(one)
        head = ledger.head(one)
        if head and head.blocked:
            awaited = [ledger.turn_by_id(turn_id) for turn_id in head.awaited]
            others = {turn.handle_id for turn in awaited if not turn.state.ended}
            if source_id := ledger.latest_generation(one).source_id:
                others.add(source_id)
            left += others - found
    return found
