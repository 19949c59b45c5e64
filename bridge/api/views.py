"""Looking at handles. These settle what has ended, but launch nothing: whoever looks may have
another environment than the orchestrator's.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from bridge.api.waiting import find_turn
from bridge.callers.caller import Caller
from bridge.diagnosis.snapshot import Snapshot, take_snapshot
from bridge.diagnosis.status import HandleStatus, status_of
from bridge.rules import parsing
from bridge.runner.recovery import open_ledger, polls
from bridge.store.ledger import Ledger
from bridge.store.project import Project

if TYPE_CHECKING:
    from bridge.diagnosis.timeline import Line, Timeline
    from bridge.diagnosis.why import Diagnosis

_FOLLOW_PAUSE_S = 0.025


def status(caller: Caller, name: str | None, closed: bool = False) -> list[HandleStatus]:
    if name is not None:
        parsing.handle_name(name)  # it is of a handle, so a turn's number would go unheeded
    with open_ledger(caller.project) as ledger:
        return [status_of(ledger, snapshot) for snapshot in _snapshots(ledger, name, closed)]


def why(caller: Caller, name: str | None) -> "list[Diagnosis]":
    """That handle, or every busy one with the longest quiet first."""
    from bridge.diagnosis.why import diagnose

    with open_ledger(caller.project) as ledger:
        chosen = [
            snapshot for snapshot in _snapshots(ledger, name) if name is not None or snapshot.busy
        ]
        found = [diagnose(ledger, snapshot) for snapshot in chosen]
    return sorted(found, key=lambda diagnosis: -(diagnosis.quiet_s or 0.0))


def timeline(
    caller: Caller, name: str | None, follow_s: float, count: int | None = None, since: float = 0.0
) -> "Iterator[Line]":
    """What has happened so far, or its last `count` lines; then what is new, for `follow_s`."""
    with open_ledger(caller.project) as ledger:
        following = Following(name, count, since)
        for _ in polls(ledger, follow_s, _FOLLOW_PAUSE_S):
            yield from following.read(caller, ledger)
            if following.over:
                return


class Following:
    """One reading of a timeline. That of a handle or a turn is over when its work is."""

    def __init__(self, name: str | None, count: int | None, since: float) -> None:
        self._name, self._count, self._since = name, count, since
        self._lines: Timeline | None = None
        self.over = False

    def read(self, caller: Caller, ledger: Ledger) -> "Iterable[Line]":
        from bridge.diagnosis.timeline import Scope, Timeline

        scope = Scope(since=self._since)
        if self._name is not None:
            turn, of_turn = find_turn(ledger, self._name), "#" in self._name
            scope = Scope(
                ledger.handle(turn.handle_id).name, turn.number if of_turn else None, self._since
            )
            self.over = turn.state.ended if of_turn else not ledger.has_work(turn.handle_id)
        if self._lines is None:
            self._lines = Timeline(ledger, caller.env, scope)
            if self._count is not None:
                return self._lines.last(ledger, self._count)
        return self._lines.read(ledger)


def open_names(project: Project) -> list[str]:
    """For completion, which must change nothing."""
    with Ledger(project) as ledger:
        return [handle.name for handle in ledger.handles()]


def _snapshots(ledger: Ledger, name: str | None, closed: bool = False) -> list[Snapshot]:
    if name is None:
        return [take_snapshot(ledger, handle.id) for handle in ledger.handles(closed)]
    turn = find_turn(ledger, name)
    snapshot = take_snapshot(ledger, turn.handle_id)
    return [snapshot.about(turn) if "#" in name else snapshot]
