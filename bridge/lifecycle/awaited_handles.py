"""Finding the handles whose work a handle's queue is waiting for."""

from bridge.store.reader import Reader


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
