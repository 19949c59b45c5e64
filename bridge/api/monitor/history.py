"""The `history` command: lists past turns."""

import heapq
import time
from collections.abc import Iterator

from bridge.api.monitor.all_projects import OnFault, in_each_project
from bridge.callers.caller import Caller
from bridge.diagnosis.history import PastTurn, past_turns
from bridge.model import parsing
from bridge.store.ledger import Ledger


def history(
    caller: Caller,
    name: str | None,
    since: object,
    failed: bool,
    all_projects: OnFault | None = None,
) -> Iterator[PastTurn]:
    """Yield the turns, oldest first."""
    start = parsing.since(since, time.time())

    def look(ledger: Ledger) -> Iterator[PastTurn]:
        chosen = name if name is None else ledger.named_handle(parsing.handle_name(name)).name
        return past_turns(ledger, chosen, start, failed)

    return heapq.merge(*in_each_project(caller, all_projects, look), key=lambda turn: turn.at)
