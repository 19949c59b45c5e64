"""Looking at handles. These settle what has ended, but launch nothing: whoever looks may have
another environment than the orchestrator's.
"""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from bridge.api.caller import Caller
from bridge.ops.snapshot import Snapshot, take_snapshots
from bridge.ops.status import HandleStatus, status_of
from bridge.rules import parsing
from bridge.runner.recovery import recover_orphans
from bridge.store.ledger import Ledger

if TYPE_CHECKING:
    from bridge.ops.diagnosis import Diagnosis
    from bridge.ops.timeline import Line

_FOLLOW_S = 0.25


def status(caller: Caller, name: str | None, closed: bool = False) -> list[HandleStatus]:
    with Ledger(caller.project) as ledger:
        return [status_of(ledger, snapshot) for snapshot in _snapshots(ledger, name, closed)]


def why(caller: Caller, name: str | None) -> "list[Diagnosis]":
    """That handle, or every busy one with the longest quiet first."""
    from bridge.ops.diagnosis import diagnose

    with Ledger(caller.project) as ledger:
        chosen = [
            snapshot for snapshot in _snapshots(ledger, name) if name is not None or snapshot.busy
        ]
        found = [diagnose(ledger, snapshot) for snapshot in chosen]
    return sorted(found, key=lambda diagnosis: -(diagnosis.quiet_s or 0.0))


def timeline(caller: Caller, name: str, follow_s: float) -> "Iterator[Line]":
    """All that has happened so far; then what is new, while the handle works, for `follow_s`."""
    from bridge.ops.timeline import Timeline

    deadline = time.monotonic() + follow_s
    with Ledger(caller.project) as ledger:
        handle = ledger.named_handle(parsing.turn_reference(name)[0])
        lines = Timeline(handle.name)
        while True:
            recover_orphans(ledger)
            busy = ledger.has_work(handle.id)
            yield from lines.read(ledger)
            if not busy or time.monotonic() >= deadline:
                return
            time.sleep(_FOLLOW_S)


def _snapshots(ledger: Ledger, name: str | None, closed: bool = False) -> list[Snapshot]:
    if name is None:
        handles = ledger.handles(closed)
    else:
        handles = [ledger.named_handle(parsing.turn_reference(name)[0])]
    recover_orphans(ledger)
    return take_snapshots(ledger, handles)
