"""Looking at handles. These settle what has ended, but launch nothing: whoever looks may have
another environment than the orchestrator's.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from bridge.caller import Caller
from bridge.diagnosis.snapshot import Snapshot, take_snapshot
from bridge.diagnosis.status import HandleStatus, status_of
from bridge.rules import parsing
from bridge.runner.recovery import open_ledger, polls
from bridge.store.ledger import Ledger
from bridge.store.project import Project

if TYPE_CHECKING:
    from bridge.diagnosis.timeline import Line
    from bridge.diagnosis.why import Diagnosis

_FOLLOW_PAUSE_S = 0.025


def status(caller: Caller, name: str | None, closed: bool = False) -> list[HandleStatus]:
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


def timeline(caller: Caller, name: str, follow_s: float) -> "Iterator[Line]":
    """All that has happened so far; then what is new, while the handle works, for `follow_s`."""
    from bridge.diagnosis.timeline import Timeline

    with open_ledger(caller.project) as ledger:
        handle = ledger.named_handle(parsing.turn_reference(name)[0])
        lines = Timeline(handle.name)
        for _ in polls(ledger, follow_s, _FOLLOW_PAUSE_S):
            busy = ledger.has_work(handle.id)
            yield from lines.read(ledger)
            if not busy:
                return


def open_names(project: Project) -> list[str]:
    """For completion, which must change nothing."""
    with Ledger(project) as ledger:
        return [handle.name for handle in ledger.handles()]


def _snapshots(ledger: Ledger, name: str | None, closed: bool = False) -> list[Snapshot]:
    if name is None:
        handles = ledger.handles(closed)
    else:
        handles = [ledger.named_handle(parsing.turn_reference(name)[0])]
    return [take_snapshot(ledger, handle.id) for handle in handles]
