"""Turns that wait for others: for an answer to attach, or for a session to fork.

A turn waits only for turns that were accepted before it, and holds no slot meanwhile, so no order
of them can deadlock.
"""

from bridge.store.reader import Reader
from bridge.store.rows import Turn


def is_decided(ledger: Reader, turn: Turn) -> bool:
    """Whether it need wait no more: all that it waits for is done, or one of them never will be."""
    awaited = [ledger.turn_by_id(one) for one in turn.awaited]
    if any(one.state.ended and one.error for one in awaited):
        return True
    source_id = ledger.latest_generation(turn.handle_id).source_id
    digest_due = source_id and ledger.latest_generation(source_id).digest_due
    return all(one.state.ended for one in awaited) and not digest_due


def handles_awaited(ledger: Reader, handle_id: int) -> set[int]:
    """That handle, and all whose work its queue waits for, however indirectly."""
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
