"""A batch's events in the ledger."""

from collections.abc import Iterable
from typing import Any, get_args

from pydantic import TypeAdapter

from bridge.phanes.batch.events import Event
from bridge.phanes.batch.replay import replay
from bridge.phanes.batch.state import State
from bridge.store import faults
from bridge.store.ledger import Transaction
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Batch, BatchEvent, Handle

_ADAPTERS: dict[str, TypeAdapter[Any]] = {k.kind: TypeAdapter(k) for k in get_args(Event)}


class Journal:
    """What is added counts at once, and is stored by `save`. So a reader can look ahead."""

    def __init__(self, ledger: Reader, batch: Batch) -> None:
        self.ledger, self.batch = ledger, batch
        self._events = events_in(ledger.project, ledger.batch_events(batch.id))
        self.unsaved: list[Event] = []
        self._state: State | None = None

    @property
    def state(self) -> State:
        if self._state is None:
            self._state = replay(self._events)
        return self._state

    @property
    def folder(self) -> str:
        """Where its self-fixes and recorded reports are kept."""
        return f"{self.state.opened.reports_folder}/batch-{self.batch.id}"

    def add(self, event: Event) -> None:
        self._events.append(event)
        self.unsaved.append(event)
        self._state = None

    def save(self, tx: Transaction) -> None:
        for event in self.unsaved:
            data = _ADAPTERS[event.kind].dump_python(event, mode="json")
            tx.insert(BatchEvent(self.batch.id, {"kind": event.kind, **data}))
        self.unsaved = []

    def handles(self) -> list[Handle]:
        return [handle for handle in self.ledger.handles() if handle.batch_id == self.batch.id]

    def busy(self) -> bool:
        """Whether one of the batch's handles has an unfinished turn, with a role or without."""
        return any(self.ledger.head(handle.id) for handle in self.handles())


def events_in(project: Project, rows: Iterable[BatchEvent]) -> list[Event]:
    """Rebuild stored events. An unknown kind or key is an error."""
    try:
        return [_from_stored(**row.data) for row in rows]
    except (ValueError, TypeError) as error:
        raise faults.unreadable_row(project, "batch_events", error) from error


def _from_stored(kind: str, **data: Any) -> Event:
    if kind not in _ADAPTERS:
        raise ValueError(f"unknown kind of event {kind!r}")
    event: Event = _ADAPTERS[kind].validate_python(data)
    if unknown := [key for key in data if key not in vars(event)]:
        raise ValueError(f"unknown key {unknown[0]!r} in {kind}")
    return event
