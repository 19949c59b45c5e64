"""The open ledger, which can only be read, and the transaction that it takes to change it."""

import errno
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

from bridge.model.errors import StorageError
from bridge.model.events import AnyEvent
from bridge.model.states import MOVES, TurnState
from bridge.store import database, faults
from bridge.store.columns import column, to_column
from bridge.store.project import Project
from bridge.store.reader import Reader, Row
from bridge.store.rows import TABLES, Event, Turn


class Transaction(Reader):
    """Holds the project's one write lock, so nothing slow is done while one is open."""

    def insert(self, row: Row) -> Row:
        fields = {name: value for name, value in row._asdict().items() if name != "id"}
        names, places = ", ".join(map(column, fields)), ", ".join("?" * len(fields))
        self._change(
            f"INSERT INTO {TABLES[type(row)]} ({names}) VALUES ({places})", *fields.values()
        )
        return row._replace(id=self.query("SELECT last_insert_rowid()")[0][0])

    def update(self, row: Row, **changes: Any) -> Row:
        """Write these columns alone, so that a stale copy of the row undoes nothing."""
        changed = row._replace(**changes)
        assignments = ", ".join(f"{column(name)} = ?" for name in changes)
        sql = f"UPDATE {TABLES[type(row)]} SET {assignments} WHERE id = ?"
        self._change(sql, *changes.values(), row.id)
        return changed

    def move(self, turn: Turn, state: TurnState, **changes: Any) -> Turn:
        """The one place where a turn changes state."""
        before = self.fresh(turn).state
        assert state in MOVES[before], f"a turn can't go from {before} to {state}"
        return self.update(turn, state=state, **changes)

    def log(
        self, handle_id: int, event: AnyEvent, turn: int | None = None, quietly: bool = False
    ) -> Event:
        """Unless `quietly`, one of a kind that the handle's settings name is due to be sent."""
        kind, settings = event.kind, self.handle(handle_id).settings
        due = bool(settings.notify) and kind in settings.notify_on and not quietly
        return self.insert(Event(handle_id, time.time(), kind, turn, vars(event), unsent=due))

    def _change(self, sql: str, *values: object) -> None:
        assert self._database.in_transaction, "this transaction is over"
        self.query(sql, *map(to_column, values))


class Ledger(Reader):
    """One thread's. As a context manager, it turns the faults of files into StorageError."""

    def __init__(self, project: Project) -> None:
        super().__init__(database.Database(project))
        self.unsettled: dict[int, StorageError] = {}
        """By handle, what keeps an invocation that has ended from being recorded."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._database.disconnect()
        # One with no errno is not the system's: a caller's own TimeoutError, say.
        if isinstance(error, OSError) and error.errno not in (None, errno.EPIPE, errno.ETIMEDOUT):
            raise faults.file_fault(error) from error

    def create(self) -> None:
        """Make its file, if the project has none yet."""
        self._database.create()

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self._database.transaction("BEGIN IMMEDIATE"):
            yield Transaction(self._database)

    def frozen(self) -> AbstractContextManager[None]:
        """Within this, every read sees the ledger as it was at one instant."""
        return self._database.transaction("BEGIN")

    @contextmanager
    def patience(self, seconds: float) -> Iterator[None]:
        """Within this, a write gives up when another has held the lock for so long."""
        self.query(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
        try:
            yield
        finally:
            self.query(f"PRAGMA busy_timeout = {int(database.PATIENCE_S * 1000)}")

    def revision(self) -> int:
        """A number that changes when another connection commits."""
        return int(self.query("PRAGMA data_version")[0][0])

    def check_in_place(self) -> None:
        self._database.check_in_place()

    def check_integrity(self) -> None:
        if (finding := self.query("PRAGMA integrity_check(1)")[0][0]) != "ok":
            raise faults.damaged(self.project, finding.splitlines()[-1])
