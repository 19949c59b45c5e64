"""A batch's events in the ledger."""

from collections.abc import Iterable
from typing import Any, get_args

from pydantic import TypeAdapter

from bridge.phanes.batch.events import Event
from bridge.phanes.batch.replay import replay
from bridge.phanes.batch.state import State
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Batch, BatchEvent, Handle

_ADAPTERS: dict[str, TypeAdapter[Any]] = {k.__name__: TypeAdapter(k) for k in get_args(Event)}


class Journal:
    """What is added counts at once, and is stored by `save`. So a reader can look ahead."""

    def __init__(self, ledger: Reader, batch: Batch) -> None:
        self.ledger, self.batch = ledger, batch
        self._events = events_in(ledger.batch_events(batch.id))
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
            kind = type(event).__name__
            data = _ADAPTERS[kind].dump_python(event, mode="json")
            tx.insert(BatchEvent(self.batch.id, {"kind": kind, **data}))
        self.unsaved = []

    def handles(self) -> list[Handle]:
        return [handle for handle in self.ledger.handles() if handle.batch_id == self.batch.id]

    def busy(self) -> bool:
        """Whether one of the batch's handles has an unfinished turn, with a role or without."""
        return any(self.ledger.head(handle.id) for handle in self.handles())


def events_in(rows: Iterable[BatchEvent]) -> list[Event]:
    """A kind of event that this release doesn't know is passed over."""
    known = [row.data for row in rows if row.data["kind"] in _ADAPTERS]
    return [_ADAPTERS[data["kind"]].validate_python(data) for data in known]
