"""Turns failures of the disk and of SQLite into errors that name their cause."""

import errno
import sqlite3

from bridge.model.codes import ErrorCode
from bridge.model.errors import StorageError
from bridge.model.hints import advise, to_run
from bridge.store.project import Project
from bridge.util.text import one_line


def file_fault(error: OSError) -> StorageError:
    message = f"can't use {error.filename or 'a file'}: {error.strerror or error}"
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return _disk_full(message)
    if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        return _read_only(message)
    return StorageError(ErrorCode.STORAGE, message, to_run("doctor"))


def ledger_fault(project: Project, error: sqlite3.Error) -> StorageError:
    name = getattr(error, "sqlite_errorname", "")
    message = f"can't use the ledger {project.ledger}: {error}"
    if name.startswith(("SQLITE_BUSY", "SQLITE_PROTOCOL")):
        hint = "resume or end the suspended process that holds it, then try again"
        return StorageError(ErrorCode.LEDGER_BUSY, message, hint)
    if name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
        return _read_only(f"{message}; it or its folder is read-only")
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return _disk_full(f"{message}; the disk may be full")
    return damaged(project, error)


def damaged(project: Project, cause: object) -> StorageError:
    return StorageError(
        ErrorCode.LEDGER_DAMAGED,
        f"the ledger {project.ledger} is damaged: {cause}",
        f"restore it, or move {project.state} aside to start afresh; "
        "prompts and answers are plain files in it",
    )


def unreadable_row(project: Project, table: str, cause: object) -> StorageError:
    return damaged(project, f"a row of {table} can't be read: {one_line(str(cause), 300)}")


def gone(project: Project) -> StorageError:
    message = f"the ledger {project.ledger} was deleted or moved while in use"
    return StorageError(
        ErrorCode.LEDGER_GONE,
        message,
        advise("put it back, or run {} to see what is there now", ["status"]),
    )


def newer(project: Project, found: int, known: int) -> StorageError:
    message = (
        f"the ledger {project.ledger} has format {found}, from a newer phanes-bridge; "
        f"this one reads up to {known}"
    )
    return StorageError(ErrorCode.LEDGER_NEWER, message, "upgrade phanes-bridge")


def _disk_full(message: str) -> StorageError:
    return StorageError(ErrorCode.DISK_FULL, message, "free some space, then run the command again")


def _read_only(message: str) -> StorageError:
    return StorageError(
        ErrorCode.READ_ONLY, message, "make it writable, then run the command again"
    )
