"""The `history` command: lists past turns."""

import heapq
import time
from collections.abc import Iterator

from bridge.api.monitor.all_projects import OnFault, in_each_project
from bridge.callers.caller import Caller
from bridge.diagnosis.history import PastTurn, Totals, past_turns
from bridge.diagnosis.merged_work import MergedWork
from bridge.model import parsing
from bridge.store import paging
from bridge.store.ledger import Ledger


def history(
    caller: Caller,
    name: str | None,
    since: object,
    failed: bool,
    all_projects: OnFault | None = None,
    totals: Totals | None = None,
) -> Iterator[PastTurn]:
    """Yield the turns, oldest first. `totals` is complete once the last has been yielded."""
    start = parsing.since(since, time.time())
    merged, sums = MergedWork(caller.env), totals or Totals()

    def look(ledger: Ledger) -> Iterator[PastTurn]:
        chosen = name if name is None else ledger.named_handle(parsing.handle_name(name)).name
        if not failed:
            sums.add_cost(paging.digest_cost(ledger, chosen, start))
        return map(sums.count, past_turns(ledger, chosen, start, failed, merged))

    return heapq.merge(*in_each_project(caller, all_projects, look), key=lambda turn: turn.at)
