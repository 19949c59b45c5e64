"""Track a turn's changes, with a snapshot before and after each of its invocations.

Git runs outside the write lock. If git fails, the changes are unknown, but the turn doesn't fail.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

from bridge.git import changes, combine_changes, errors
from bridge.git.attribution import Activity, attribute, made_ignored
from bridge.git.locate import Site, find_root
from bridge.git.snapshots import snapshot
from bridge.git.worktree_notes import note_turn
from bridge.lifecycle import turns
from bridge.model.changes import Change
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.store.ledger import Transaction
from bridge.store.project import Project
from bridge.store.rows import Handle, Invocation, Turn
from bridge.tracking.repositories import project_site, tree_site, worktree_path
from bridge.util.text import one_line


class Tracked(NamedTuple):
    """A turn's changes so far."""

    changes: tuple[Change, ...] | None
    snapshots: tuple[str, ...] = ()
    warnings: tuple[TurnWarning, ...] = ()


def before(project: Project, handle: Handle, tree: str) -> tuple[str | None, Sequence[TurnWarning]]:
    try:
        return snapshot(_site(project, handle, tree)), ()
    except (errors.GitError, OSError) as error:
        return None, _unknown(error).warnings


def after(
    project: Project, handle: Handle, turn: Turn, invocation: Invocation, activity: Activity | None
) -> Tracked:
    """Work out the turn's changes. With no `activity`, it can't have written anything."""
    if handle.worktree and invocation.tree and activity:
        try:
            _note_for_merge(project, handle, invocation.tree, activity)
        except (errors.GitError, OSError) as error:
            return _unknown(error)
    has_unknown_part = turn.launches != 1 and turn.changes is None
    if has_unknown_part or not invocation.tree or not invocation.snapshot:
        return Tracked(None)
    if activity is None:
        return Tracked(turn.changes or (), turn.snapshots)
    try:
        site = _site(project, handle, invocation.tree)
        span = invocation.snapshot, attribute(site, invocation.snapshot, snapshot(site), activity)
        if turn.snapshots and turn.tree == invocation.tree:
            span = combine_changes.combine(site, (turn.snapshots[0], turn.snapshots[1]), span)
        return Tracked(tuple(changes.changes(site, *span)), span)
    except (errors.GitError, OSError) as error:
        return _unknown(error)


def _note_for_merge(project: Project, handle: Handle, tree: str, activity: Activity) -> None:
    """Tell the worktree's record what its files can't show, even if changes are not tracked."""
    # `merge` delivers an ignored file that the worker made, but a task's commit must lack it.
    has_new_files = any(activity.written.values()) and not handle.task
    made = made_ignored(_site(project, handle, tree), activity) if has_new_files else []
    if handle.worktree and (made or activity.tidied):
        path = worktree_path(project, handle.worktree)
        note_turn(project_site(project, handle, os.environ), path, made, activity.tidied)


def record(
    tx: Transaction, handle: Handle, turn: Turn, invocation: Invocation, found: Tracked
) -> Turn:
    turn = turns.warn(tx, turn, *found.warnings)
    prefix = _prefix(tx.project, handle, invocation.tree) if invocation.tree else ""
    return tx.update(
        turn,
        changes=found.changes,
        snapshots=found.snapshots,
        tree=invocation.tree,
        changes_prefix=prefix,
    )


def note_sharing(tx: Transaction, turn: Turn, others: Sequence[Invocation]) -> None:
    """Warn the turns that could write in one tree at once, since their changes are mixed."""
    for other in others:
        theirs = tx.turn(other.handle_id, other.turn)
        for one, beside in ((turn, theirs), (theirs, turn)):
            name = f"{tx.handle(beside.handle_id).name}#{beside.number}"
            turns.warn(tx, one, shared_with(name))


def shared_with(name: str) -> TurnWarning:
    message = f"{name} could write in this folder meanwhile, so some changes may be its own"
    return TurnWarning(WarningCode.SHARED_CHANGES, f"{message}; --worktree keeps them apart")


def _site(project: Project, handle: Handle, tree: str) -> Site:
    return tree_site(project, handle, tree, os.environ)._replace(
        timeout_s=handle.settings.track_timeout
    )


def _prefix(project: Project, handle: Handle, tree: str) -> str:
    """Return the project's folder within the tree. A worktree has its repository's layout."""
    top = find_root(project.root) if handle.worktree else os.path.join(project.root, tree)
    inside = os.path.relpath(project.root, top or project.root)
    return "" if inside == "." or inside.startswith("..") else f"{inside}/"


def _unknown(error: Exception) -> Tracked:
    """Mark the changes as unknown. A missing git or repository is normal, and gets no warning."""
    if isinstance(error, errors.GitUnusable | errors.NoRepository):
        return Tracked(None)
    message = f"its changes are not known: {one_line(str(error), 300)}"
    return Tracked(None, (), (TurnWarning(WarningCode.CHANGES_UNKNOWN, message),))
