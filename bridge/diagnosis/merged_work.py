"""Tells whether the work in a handle's worktree has been merged."""

from collections.abc import Mapping
from enum import StrEnum

from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn


class Work(StrEnum):
    UNMERGED = "unmerged"
    MERGED = "merged"
    LANDED = "landed"
    """The work belongs to a task, and has become a commit on its run's branch."""
    UNCHANGED = "unchanged"
    """The work belongs to a task, and `run` has found nothing in it to land."""


class MergedWork:
    """Asks git about a worktree once, and again only after its handle has had a new event."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._has_work: dict[tuple[str, int, int], bool] = {}

    def of_handle(self, ledger: Reader, handle: Handle, last: Turn) -> Work | None:
        """Return the state of an idle handle's work, or None if it has none and merged none."""
        if not handle.is_unchanged_after(last) and self._holds_work(ledger, handle):
            return Work.UNMERGED
        merged = Work.MERGED if ledger.last_merge(handle.id) else None
        return self.of_turn(ledger, handle, last) or merged

    def of_turn(self, ledger: Reader, handle: Handle, turn: Turn) -> Work | None:
        """Return the state of a turn's work, or None if it left none in its handle's worktree."""
        if handle.is_unchanged_after(turn):
            return Work.UNCHANGED
        if not (turn.changes and (turn.tree or "").startswith(f".phanes/worktrees/{handle.name}-")):
            return None
        if handle.task and handle.task.commit:
            return Work.LANDED
        merge = ledger.last_merge(handle.id)
        if merge and merge.id > turn.ending_id:
            return Work.MERGED
        is_at_rest = handle.worktree and not ledger.has_queue(handle.id)
        is_gone = ledger.was_undone(turn) or (is_at_rest and not self._holds_work(ledger, handle))
        return None if is_gone else Work.UNMERGED

    def _holds_work(self, ledger: Reader, handle: Handle) -> bool:
        if not handle.worktree:
            return False
        from bridge.tracking.own_worktrees import unmerged  # without worktrees, git is not needed

        newest = max((event.id for event in ledger.latest_events(handle.id, 1)), default=0)
        key = ledger.project.root, handle.id, newest
        if key not in self._has_work:
            self._has_work[key] = bool(unmerged(ledger.project, handle, self._env))
        return self._has_work[key]
