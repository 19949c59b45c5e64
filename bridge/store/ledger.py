"""`Ledger` reads the stored state, and `Transaction` is the only way to change it."""

import errno
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

from bridge.model.errors import StorageError
from bridge.model.events import AnyEvent, kind_of
from bridge.model.states import MOVES, TurnState
from bridge.store import database, faults
from bridge.store.columns import column, to_column
from bridge.store.project import Project
from bridge.store.reader import Reader, Row
from bridge.store.rows import TABLES, Event, Turn
from bridge.util.values import plain


class Transaction(Reader):
    """A write to the ledger. It holds the project's one write lock, so never wait inside it."""

    def insert(self, row: Row) -> Row:
        fields = {name: value for name, value in row._asdict().items() if name != "id"}
        names, places = ", ".join(map(column, fields)), ", ".join("?" * len(fields))
        self._change(
            f"INSERT INTO {TABLES[type(row)]} ({names}) VALUES ({places})", *fields.values()
        )
        return row._replace(id=self.query("SELECT last_insert_rowid()")[0][0])

    def update(self, row: Row, **changes: Any) -> Row:
        """Write only the given columns, so that a stale copy of the row undoes no other change."""
        changed = row._replace(**changes)
        assignments = ", ".join(f"{column(name)} = ?" for name in changes)
        sql = f"UPDATE {TABLES[type(row)]} SET {assignments} WHERE id = ?"
        self._change(sql, *changes.values(), row.id)
        return changed

    def move(self, turn: Turn, state: TurnState, **changes: Any) -> Turn:
        """Change a turn's state. Every such change goes through here, and is checked."""
        before = self.fresh(turn).state
        assert state in MOVES[before], f"a turn can't go from {before} to {state}"
        return self.update(turn, state=state, **changes)

    def log(
        self, handle_id: int, event: AnyEvent, turn: int | None = None, quietly: bool = False
    ) -> Event:
        """Record an event. Unless `quietly`, mark it for `notify` if `notify_on` lists its kind."""
        kind, settings = kind_of(event), self.handle(handle_id).settings
        due = bool(settings.notify) and kind in settings.notify_on and not quietly
        return self.insert(Event(handle_id, time.time(), kind, turn, plain(event), unsent=due))

    def _change(self, sql: str, *values: object) -> None:
        assert self._database.in_transaction, "this transaction is over"
        self.query(sql, *map(to_column, values))


class Ledger(Reader):
    """An open ledger, for one thread. Its `with` block turns file errors into StorageError."""

    def __init__(self, project: Project) -> None:
        super().__init__(database.Database(project))
        self.unsettled: dict[int, StorageError] = {}
        """For each handle's id, the error that keeps its ended invocation from being recorded."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._database.disconnect()
        # An OSError with no errno, such as a caller's own TimeoutError, is not a file error.
        if isinstance(error, OSError) and error.errno not in (None, errno.EPIPE, errno.ETIMEDOUT):
            if isinstance(error, FileNotFoundError):
                self.check_in_place()  # The file may have gone with the whole folder.
            raise faults.file_fault(error) from error

    def create(self) -> None:
        """Create the ledger's file, if the project has none yet."""
        self._database.create()

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self._database.transaction("BEGIN IMMEDIATE"):
            yield Transaction(self._database)

    def frozen(self) -> AbstractContextManager[None]:
        """Within this block, every read sees the ledger as it was at one instant."""
        return self._database.transaction("BEGIN")

    @contextmanager
    def patience(self, seconds: float) -> Iterator[None]:
        """Within this block, a write waits at most `seconds` for the write lock."""
        self.query(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
        try:
            yield
        finally:
            self.query(f"PRAGMA busy_timeout = {int(database.PATIENCE_S * 1000)}")

    def revision(self) -> int:
        """Return a number that changes when another connection commits."""
        return int(self.query("PRAGMA data_version")[0][0])

    def check_in_place(self) -> None:
        self._database.check_in_place()

    def check_integrity(self) -> None:
        if (finding := self.query("PRAGMA integrity_check(1)")[0][0]) != "ok":
            raise faults.damaged(self.project, finding.splitlines()[-1])
