"""The steps of settling that every supervised process shares, once it has exited."""

import os
import time
from contextlib import suppress

from bridge.claude.transcript.entries import modified
from bridge.model.codes import ErrorCode
from bridge.rules.masking import secrets_of, without
from bridge.store.files import read_text, write_new
from bridge.store.layout import process_files
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Process
from bridge.system.capped_log import MAX_LOG_BYTES


def may_keep_descendants(ledger: Reader, process: Process) -> bool:
    """True if its descendants may live on, provided that the process has succeeded."""
    aborted = ledger.fresh(process).abort or os.path.exists(process_files(ledger, process).stopped)
    return ledger.handle(process.handle_id).settings.keep_background and not aborted


def record_end(tx: Transaction, process: Process) -> Process | None:
    """Mark the process as ended. Return None if someone else has settled it first."""
    process = tx.fresh(process)
    if process.ended_at is not None:
        return None
    stopped_at = modified(process_files(tx, process).stopped)
    if stopped_at and not process.abort:
        process = tx.update(process, abort=ErrorCode.STOPPED, aborted_at=stopped_at)
    return tx.update(process, ended_at=time.time())


def remove_secrets(path: str, handle: Handle) -> None:
    """Remove the environment's secrets from a log that stays on disk."""
    with suppress(OSError):
        if 0 < os.path.getsize(path) <= MAX_LOG_BYTES:
            text = read_text(path)
            clean = without(text, secrets_of(os.environ, None, handle.secret_marks))
            if clean != text:
                write_new(path, clean.encode())
