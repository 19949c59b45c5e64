"""Creates and opens the ledger's SQLite file, and runs statements on it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from bridge.model.codes import ErrorCode
from bridge.model.errors import StorageError
from bridge.store import faults, fork_guard, migrations
from bridge.store.project import Project
from bridge.util.atomic_write import write_whole

PATIENCE_S = 60.0


class Database:
    """One thread's connection. A project with no ledger reads as empty, and is left untouched."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._unwritable: StorageError | None = None

    def query(self, sql: str, *values: object) -> list[Any]:
        try:
            self._connection = self._connection or self._connect()
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            self.check_in_place()
            raise faults.ledger_fault(self.project, error) from error

    @contextmanager
    def transaction(self, begin: str) -> Iterator[None]:
        self.query("SELECT 1")
        if self._unwritable and begin != "BEGIN":
            raise self._unwritable
        self.query(begin)
        try:
            self.check_in_place()
            yield
            self.query("COMMIT")
        finally:
            if self._connection and self._connection.in_transaction:
                with suppress(sqlite3.Error):
                    self._connection.rollback()

    @property
    def in_transaction(self) -> bool:
        return bool(self._connection and self._connection.in_transaction)

    def disconnect(self) -> None:
        """Close the connection. The next query opens a new one."""
        if self._connection:
            self._connection.close()
            self._connection = self._unwritable = None
        fork_guard.closed(self)

    def create(self) -> None:
        """Create the ledger's file, if the project has none yet."""
        self.query("SELECT 1")
        if self._inode is None:
            self.disconnect()
            try:
                _create_ledger(self.project)
            except sqlite3.Error as error:
                raise faults.ledger_fault(self.project, error) from error

    def check_in_place(self) -> None:
        """Raise an error if the ledger's file has been deleted or replaced.

        SQLite would go on writing to the deleted file, where nobody would ever read it.
        """
        if self._inode and _inode_of(self.project.ledger) != self._inode:
            raise faults.gone(self.project)
        if not (self._inode or self.in_transaction) and os.path.exists(self.project.ledger):
            self.disconnect()  # Another process has created the ledger since we connected.

    def _connect(self) -> sqlite3.Connection:
        self.check_in_place()
        fork_guard.opening(self)
        has_history = os.path.isdir(self.project.handles)
        self._inode = _inode_of(self.project.ledger)
        # A new ledger would number turns from 1, and overwrite the old turns' files.
        if has_history and not self._inode:
            raise faults.damaged(self.project, "it is missing, though its turns' files are there")
        if not self._inode:
            return self._open(":memory:")
        try:
            return self._open(self.project.ledger)
        except sqlite3.Error as error:
            fault = faults.ledger_fault(self.project, error)
            if fault.code != ErrorCode.DISK_FULL:
                raise
        self._unwritable = fault
        return self._copy_in_memory()

    def _copy_in_memory(self) -> sqlite3.Connection:
        """Return a copy to read from, for when the disk has no room for SQLite's shared memory."""
        copy = sqlite3.connect(":memory:", isolation_level=None)
        with closing(sqlite3.connect(self.project.ledger)) as alone:
            alone.execute("PRAGMA locking_mode = EXCLUSIVE")
            self._check_format(migrations.format_of(alone))
            alone.backup(copy)
        migrations.migrate(copy)
        return copy

    def _open(self, where: str) -> sqlite3.Connection:
        connection = sqlite3.connect(where, timeout=PATIENCE_S, isolation_level=None)
        try:
            if self._inode:
                self._check_format(migrations.format_of(connection))
            # If a power cut lost the record of a launch, the turn would run a second time.
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA fullfsync = ON")  # on macOS, past the drive's cache
            migrations.migrate(connection, lambda: self._end_runners(connection))
        except BaseException:
            connection.close()
            raise
        return connection

    def _end_runners(self, connection: sqlite3.Connection) -> None:
        if self._inode:
            from bridge.store.end_runners import end_runners

            end_runners(connection, self.project)

    def _check_format(self, found: int) -> None:
        if found < 1:
            raise faults.damaged(self.project, "it is empty, or not a ledger")
        if found > len(migrations.STEPS):
            raise faults.newer(self.project, found, len(migrations.STEPS))


def _inode_of(path: str) -> int | None:
    """Return the file's inode, or None if it is missing. A lack of permission still raises."""
    try:
        return os.stat(path).st_ino
    except (FileNotFoundError, NotADirectoryError):
        return None


def _create_ledger(project: Project) -> None:
    """Build the ledger under a temporary name and link it in, so that it is whole or absent."""
    os.makedirs(project.state, 0o700, exist_ok=True)
    os.chmod(project.state, 0o700)
    os.makedirs(project.locks, exist_ok=True)
    write_whole(os.path.join(project.state, ".gitignore"), b"*\n")
    draft = f"{project.ledger}.{os.urandom(4).hex()}.tmp"
    try:
        connection = sqlite3.connect(draft, isolation_level=None)
        migrations.migrate(connection)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.close()
        os.chmod(draft, 0o600)
        with suppress(FileExistsError):
            os.link(draft, project.ledger)
    finally:
        with suppress(OSError):
            os.unlink(draft)


def has_current_format(project: Project) -> bool:
    """True if the project's ledger can be opened without an upgrade."""
    uri = f"{Path(project.ledger).as_uri()}?mode=rw"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
        return migrations.is_current(connection)
    return False
