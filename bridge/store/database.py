"""The SQLite file under the ledger: making it, opening it, transactions, and its failures."""

import errno
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self, TypeVar

from bridge.rules.errors import StorageError
from bridge.store import columns, rows
from bridge.store.files import write_whole
from bridge.store.project import Project
from bridge.store.schema import MIGRATIONS

Row = TypeVar(
    "Row",
    rows.Handle,
    rows.Generation,
    rows.Turn,
    rows.Invocation,
    rows.Event,
    rows.Batch,
    rows.BatchEvent,
)

_BUSY_TIMEOUT_S = 60


class Database:
    """One thread's connection. As a context manager, it turns disk faults into StorageError.

    Without `create`, a project with no ledger reads as empty and is left untouched.
    """

    def __init__(self, project: Project, create: bool = False) -> None:
        self.project = project
        self._create = create
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.disconnect()
        if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
            raise file_fault(error) from error

    def disconnect(self) -> None:
        """Needed before a fork that goes on in Python. The next query connects again."""
        if self._connection:
            self._connection.close()
            self._connection = None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A write transaction: no other process is inside one at the same time."""
        self.query("BEGIN IMMEDIATE")
        try:
            self._check_in_place()
            yield
            self.query("COMMIT")
        finally:
            if self._connection and self._connection.in_transaction:
                with suppress(sqlite3.Error):
                    self._connection.rollback()

    def query(self, sql: str, *values: object) -> list[Any]:
        try:
            self._connection = self._connection or self._connect()
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._fault(error) from error

    def select(self, kind: type[Row], where: str, *values: object) -> list[Row]:
        names: Sequence[str] = kind._fields
        found = self.query(
            f"SELECT {', '.join(names)} FROM {columns.TABLES[kind]} {where}", *values
        )
        try:
            return [kind._make(map(columns.from_column, names, row)) for row in found]
        except (ValueError, TypeError, KeyError) as error:
            raise self._damaged(f"a row of {columns.TABLES[kind]} can't be read") from error

    def first(self, kind: type[Row], where: str, *values: object) -> Row | None:
        return next(iter(self.select(kind, f"{where} LIMIT 1", *values)), None)

    def one(self, kind: type[Row], where: str, *values: object) -> Row:
        """A row that other rows promise is there."""
        if (row := self.first(kind, where, *values)) is None:
            self._check_in_place()
            raise self._damaged(f"a row of {columns.TABLES[kind]} is missing")
        return row

    def fresh(self, row: Row) -> Row:
        return self.one(type(row), "WHERE id = ?", row.id)

    def insert(self, row: Row) -> Row:
        fields = {name: value for name, value in row._asdict().items() if name != "id"}
        self.query(
            f"INSERT INTO {columns.TABLES[type(row)]} ({', '.join(fields)}) "
            f"VALUES ({', '.join('?' * len(fields))})",
            *map(columns.to_column, fields, fields.values()),
        )
        return row._replace(id=self.query("SELECT last_insert_rowid()")[0][0])

    def update(self, row: Row, **changes: Any) -> Row:
        """Write these columns alone, so that a stale copy of the row undoes nothing."""
        changed = row._replace(**changes)
        self.query(
            f"UPDATE {columns.TABLES[type(row)]} SET {' = ?, '.join(changes)} = ? WHERE id = ?",
            *map(columns.to_column, changes, changes.values()),
            row.id,
        )
        return changed

    def revision(self) -> int:
        """A number that changes when another connection commits."""
        return int(self.query("PRAGMA data_version")[0][0])

    def check_integrity(self) -> None:
        if (finding := self.query("PRAGMA integrity_check(1)")[0][0]) != "ok":
            raise self._damaged(finding.splitlines()[-1])

    def _connect(self) -> sqlite3.Connection:
        path = self.project.ledger
        has_history = os.path.isdir(self.project.handles)
        if not _exists(path):
            # Starting again would number turns from 1, over the files of the old ones.
            if has_history:
                raise self._damaged("it is missing, though its turns' files are there")
            self._check_in_place()
            if not self._create:
                return _migrated(sqlite3.connect(":memory:", isolation_level=None))
            _create_ledger(self.project)
        self._inode = self._inode or os.stat(path).st_ino
        connection = sqlite3.connect(path, timeout=_BUSY_TIMEOUT_S, isolation_level=None)
        try:
            self._check_version(_version(connection))
            # A launch that a power cut forgot would be started a second time.
            connection.execute("PRAGMA synchronous = FULL")
            return _migrated(connection)
        except BaseException:
            connection.close()
            raise

    def _check_version(self, version: int) -> None:
        if version < 1:
            raise self._damaged("it is empty, or not a ledger")
        if version > len(MIGRATIONS):
            raise StorageError(
                "ledger_newer",
                f"the ledger {self.project.ledger} has format {version}, from a newer "
                f"phanes-bridge; this one reads up to {len(MIGRATIONS)}",
                "upgrade phanes-bridge",
            )

    def _check_in_place(self) -> None:
        """SQLite goes on writing to a deleted file, where nobody would ever read it."""
        path = self.project.ledger
        if self._inode and not (_exists(path) and os.stat(path).st_ino == self._inode):
            raise StorageError(
                "ledger_gone",
                f"the ledger {path} was deleted or moved while in use",
                "put it back, or run `phanes-bridge spawn` to start afresh",
            )

    def _damaged(self, cause: object) -> StorageError:
        return StorageError(
            "ledger_damaged",
            f"the ledger {self.project.ledger} is damaged: {cause}",
            f"restore it, or move {self.project.state} aside to start afresh; "
            "prompts and answers are plain files in it",
        )

    def _fault(self, error: sqlite3.Error) -> StorageError:
        name = getattr(error, "sqlite_errorname", "")
        message = f"can't use the ledger {self.project.ledger}: {error}"
        if name.startswith(("SQLITE_BUSY", "SQLITE_PROTOCOL")):
            hint = "resume or end the suspended process that holds it, then try again"
            return StorageError("ledger_busy", message, hint)
        if name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
            return _read_only(f"{message}; it or its folder is read-only")
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return _disk_full(f"{message}; the disk may be full")
        return self._damaged(error)


def file_fault(error: OSError) -> StorageError:
    message = f"can't use {error.filename or 'a file'}: {error.strerror or error}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return _disk_full(message)
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return _read_only(message)
    return StorageError("storage", message, "run `phanes-bridge doctor`")


def _disk_full(message: str) -> StorageError:
    return StorageError("disk_full", message, "free some space, then run the command again")


def _read_only(message: str) -> StorageError:
    return StorageError("read_only", message, "make it writable, then run the command again")


def _exists(path: str) -> bool:
    """Unlike `os.path.exists`, this raises for a folder that we may not enter."""
    try:
        os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def _create_ledger(project: Project) -> None:
    """Build it under another name and link it in, so that a ledger is whole or absent."""
    os.makedirs(project.state, 0o700, exist_ok=True)
    os.chmod(project.state, 0o700)
    os.makedirs(project.locks, exist_ok=True)
    write_whole(os.path.join(project.state, ".gitignore"), b"*\n")
    draft = f"{project.ledger}.{os.urandom(4).hex()}.tmp"
    try:
        connection = _migrated(sqlite3.connect(draft, isolation_level=None))
        connection.execute("PRAGMA journal_mode = WAL")
        connection.close()
        os.chmod(draft, 0o600)
        with suppress(FileExistsError):
            os.link(draft, project.ledger)
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _migrated(connection: sqlite3.Connection) -> sqlite3.Connection:
    if _version(connection) < len(MIGRATIONS):
        connection.execute("BEGIN IMMEDIATE")
        for step in MIGRATIONS[_version(connection) :]:
            for statement in step.split(";"):
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
        connection.execute("COMMIT")
    return connection
