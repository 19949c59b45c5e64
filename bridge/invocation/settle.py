"""Settling an invocation whose process is gone.

Any process may do it, and several may try at once: the files are read outside the transaction, and
only the first to commit counts.
"""

import json
import os
from contextlib import suppress

from bridge.claude.transcript.entries import modified, size_of
from bridge.invocation import file_changes
from bridge.invocation.process import age_of, on_this_boot, tree_of
from bridge.invocation.read_outcome import Evidence, examine
from bridge.invocation.record_outcome import close_books
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.model.errors import BridgeError
from bridge.model.states import Job
from bridge.rules.masking import secrets_of, without
from bridge.store.disk_full import make_room
from bridge.store.faults import file_fault
from bridge.store.files import read_text, write_new
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle, Invocation
from bridge.tracking.own_worktrees import remove
from bridge.util.atomic_write import write_whole

_SCRUB_BYTES = 256 * 1024


def settle(ledger: Ledger, invocation: Invocation, watched: bool) -> None:
    """`watched` says that it ended just now; otherwise its last write dates the end."""
    handle = ledger.handle(invocation.handle_id)
    files = HandleFiles(ledger.project, handle)
    own = files.invocation(invocation.folder)
    stopped_at = modified(own.stopped)
    keep = handle.settings.keep_background and not (stopped_at or ledger.fresh(invocation).abort)
    # Its descendants go first, so that nothing writes to the files that are about to be read.
    if not keep or examine(ledger, invocation).fault:
        tree_of(ledger, invocation).end()
    evidence = examine(ledger, invocation)
    if ledger.fresh(invocation).ended_at is not None:
        return
    make_room(ledger.project)
    if invocation.turn and not evidence.fault:  # before the transaction, since it may be large
        evidence = _keep_answer(files, invocation.turn, evidence)
    left_behind = file_changes.survey(ledger, handle, invocation, evidence)
    with ledger.write() as tx:
        invocation = tx.fresh(invocation)
        if invocation.ended_at is not None:
            return
        if stopped_at and not invocation.abort:
            invocation = tx.update(invocation, abort=ErrorCode.STOPPED, aborted_at=stopped_at)
        if invocation.job is Job.TURN:
            file_changes.record(tx, invocation, left_behind)
        close_books(tx, invocation, evidence, _run_time(invocation, evidence, watched))
    _scrub([own.stderr, own.stdout] if evidence.fault else [own.stderr], handle)
    if left_behind.frees_worktree and ledger.fresh(handle).closed_at:
        with suppress(BridgeError, OSError):  # `gc` finds what is left
            remove(ledger, handle, os.environ, force=False)


def _keep_answer(files: HandleFiles, turn: int, evidence: Evidence) -> Evidence:
    """On a full disk this raises, and the next command settles it. Other trouble fails the turn."""
    try:
        if evidence.data is not None:
            write_whole(files.data(turn), json.dumps(evidence.data).encode())
        write_whole(files.answer(turn), evidence.answer.encode())
    except (OSError, MemoryError) as error:
        if isinstance(error, OSError) and file_fault(error).code in (
            ErrorCode.DISK_FULL,
            ErrorCode.READ_ONLY,
        ):
            raise
        fault = Fault(ErrorCode.NO_RESULT, f"its answer can't be kept: {error!r}")
        return evidence._replace(fault=fault)
    return evidence


def _run_time(invocation: Invocation, evidence: Evidence, watched: bool) -> float:
    by_files = max(evidence.last_write - invocation.started_at, 0.0)
    if not on_this_boot(invocation):
        return by_files
    return age_of(invocation) if watched else min(by_files, age_of(invocation))


def _scrub(paths: list[str], handle: Handle) -> None:
    """Take the environment's secrets out of what `claude` complained."""
    for path in paths:
        with suppress(OSError):
            if 0 < size_of(path) <= _SCRUB_BYTES:
                text = read_text(path)
                clean = without(text, secrets_of(os.environ, None, handle.secret_marks))
                if clean != text:
                    write_new(path, clean.encode())
