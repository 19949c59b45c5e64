"""The `logs` command: reads a timeline, and follows it as it grows."""

import time
from collections.abc import Iterator

from bridge.api.turns.find import find_turn
from bridge.callers.caller import Caller
from bridge.diagnosis.timeline import Line, Timeline
from bridge.model import parsing
from bridge.model.results import LogEntry
from bridge.runner.open_ledger import open_ledger
from bridge.runner.poll_ledger import polls
from bridge.store.ledger import Ledger
from bridge.store.paging import Extent

_PAUSE_S = 0.025


class LogFollower:
    """Reads a timeline in steps. Each `read` returns the lines that are new.

    `over` becomes True when the handle or turn that is being followed has no work left.
    """

    def __init__(self, caller: Caller, name: str | None, last: object, since: object) -> None:
        self._caller, self._name = caller, name
        self._last = None if last is None else parsing.checked("-n", last, parsing.whole_number(0))
        self._since = parsing.since(since, time.time())
        self._timeline: Timeline | None = None
        self.over = False

    def read(self, ledger: Ledger) -> Iterator[Line]:
        extent = Extent(since=self._since)
        if self._name is not None:
            turn, of_turn = find_turn(ledger, self._name), "#" in self._name
            name = ledger.handle(turn.handle_id).name
            extent = Extent(name, turn.number if of_turn else None, self._since)
            self.over = turn.state.ended if of_turn else not ledger.has_work(turn.handle_id)
        if self._timeline is None:
            self._timeline = Timeline(ledger, self._caller.env, extent)
            if self._last is not None:
                return iter(self._timeline.last(ledger, self._last))
        return self._timeline.read(ledger)

    def entries(self) -> list[LogEntry]:
        """Open the ledger, return the new entries, and close the ledger again."""
        with open_ledger(self._caller.project) as ledger:
            return [line.entry for line in self.read(ledger)]

    def lines(self, follow_s: float) -> Iterator[Line]:
        """Yield lines as they appear, until the work is over or `follow_s` seconds have passed."""
        with open_ledger(self._caller.project) as ledger:
            for _ in polls(ledger, follow_s, _PAUSE_S):
                yield from self.read(ledger)
                if self.over:
                    return
