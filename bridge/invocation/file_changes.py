"""Finding which files an ended turn changed, and recording that."""

import os
from typing import NamedTuple

from bridge.claude.config.user_hooks import may_run_hooks
from bridge.claude.transcript.entries import find_transcript
from bridge.claude.transcript.file_writes import read_file_writes
from bridge.git.attribution import Activity
from bridge.git.user_files import Saved
from bridge.invocation.live_progress import progress_of
from bridge.invocation.read_outcome import Outcome
from bridge.lifecycle import turns
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Invocation
from bridge.tracking import turn_changes
from bridge.tracking.closing import in_use, work_left
from bridge.tracking.other_projects import turns_in_other_projects
from bridge.tracking.own_worktrees import save_unrecorded, saved_warning
from bridge.tracking.turn_changes import Tracked


class FileChanges(NamedTuple):
    tracked: Tracked = Tracked(None)
    wrote: bool = False
    """True if the turn may have written to the working tree."""
    running_writers: tuple[Invocation, ...] = ()
    unmerged: str | None = None
    """A description of the unmerged work of a handle that would close after this turn."""
    frees_worktree: bool = False
    """True if the handle closes after this turn and its worktree can be deleted."""
    saved: Saved | None = None
    """The ignored files of that worktree. They are saved first, so that the turn can say where."""


def find(
    ledger: Reader, handle: Handle, invocation: Invocation, outcome: Outcome, watched: bool
) -> FileChanges:
    """Unless the invocation was `watched` to its end, the files may have changed since that end."""
    if invocation.tree is None:
        return FileChanges()
    progress = progress_of(ledger, invocation)
    # The transcript lags, so it proves that nothing was written only if `claude` ended in order.
    known = outcome.transcript_usage.context_tokens is not None and not outcome.cost_partial
    wrote = outcome.may_have_acted and (progress.may_have_written or not known)
    turn = ledger.turn(handle.id, invocation.turn)
    activity, has_hooks = None, may_run_hooks(handle.profile, os.environ)
    if wrote or has_hooks:
        activity = _activity(invocation, outcome, known)._replace(
            has_hooks=has_hooks, last_seen=None if watched else outcome.last_write
        )
    tracked = turn_changes.after(ledger.project, handle, turn, invocation, activity)
    if wrote and tracked.changes:
        top = os.path.normpath(os.path.join(ledger.project.root, invocation.tree))
        names = turns_in_other_projects(ledger.project, top, os.environ, invocation.started_at)
        tracked = tracked._replace(warnings=tuple(map(turn_changes.shared_with, names)))
    beside = [
        one for one in ledger.in_flight() if one.tree == invocation.tree and one.id != invocation.id
    ]
    writers = tuple(one for one in beside if wrote and progress_of(ledger, one).may_have_written)
    if not (handle.worktree and turns.closes_after(handle, turn)):
        return FileChanges(tracked, wrote, writers)
    work = work_left(ledger, handle, os.environ) or in_use(ledger, handle)
    if work:
        return FileChanges(tracked, wrote, writers, work)
    saved = None if outcome.fault else save_unrecorded(ledger.project, handle, os.environ)
    return FileChanges(tracked, wrote, writers, frees_worktree=True, saved=saved)


def _activity(invocation: Invocation, outcome: Outcome, is_complete: bool) -> Activity:
    """Read what the invocation's tools did. An incomplete transcript may lack a command."""
    started_at = invocation.started_at
    transcript = find_transcript(invocation.claude_home, invocation.session_id)
    if transcript is None:
        return Activity(started_at)
    start, since = invocation.transcript_from, invocation.own_since
    writes = read_file_writes(transcript, start, started_at, since, outcome.denied)
    ran_commands = writes.ran_commands or not is_complete
    return Activity(started_at, writes.written, ran_commands, writes.tidied)


def record(tx: Transaction, invocation: Invocation, found: FileChanges) -> None:
    handle = tx.handle(invocation.handle_id)
    turn = turn_changes.record(
        tx, handle, tx.turn(handle.id, invocation.turn), invocation, found.tracked
    )
    if found.wrote and found.tracked.changes and invocation.tree:
        ended = tx.writers_since(invocation.tree, invocation.started_at)
        turn_changes.note_sharing(tx, turn, [*ended, *found.running_writers])
    tx.update(invocation, may_have_written=found.wrote)
    if found.saved:
        turns.warn(tx, turn, saved_warning(found.saved))
        found.saved.tell()
    if found.unmerged:
        tx.update(handle, one_turn=False)
        tx.update(turn, once=False)
        turns.warn(
            tx, turn, TurnWarning(WarningCode.LEFT_OPEN, f"{found.unmerged}, so it stays open")
        )
