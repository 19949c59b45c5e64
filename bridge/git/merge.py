"""Merge a worktree into its project. Only files change, never the index or a branch."""

import os
from typing import NamedTuple

from bridge.git.changes import as_changes
from bridge.git.command import Git
from bridge.git.conflicts import merge_trees
from bridge.git.errors import Conflict, InTheWay, NotCheckedOut, printable
from bridge.git.journal import apply_plan, exclusive, staging
from bridge.git.locate import Site
from bridge.git.snapshot_store import new_place, save_tree
from bridge.git.stage_files import Rewrite, Side, drop_emptied_folders, plan, prepare
from bridge.git.worktree_links import Record, record_path, write_record
from bridge.git.worktrees import Opened, open_worktree
from bridge.model.changes import Change


class Merged(NamedTuple):
    changes: list[Change]
    """The changes that the project gained."""
    saved: str | None
    """The folder that holds the project's files that were overwritten or deleted."""
    skipped: list[str]
    """What stays unmerged: large new files, unreadable ones and other repositories."""


def merge(project: Site, path: str, force: bool = False) -> Merged:
    """Merge the worktree. `force` overwrites ignored or skipped files, but never a conflict."""
    git = Git(project)
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
        both = merge_trees(git, worktree)
        if both.conflicts:
            raise Conflict(both.conflicts)
        _refuse_sparse_deletions(both.project)
        inward = _rewrite(both.project, both.worker, "project")
        outward = _rewrite(both.worker, both.project, "worktree")
        record = worktree.record._replace(base=save_tree(git, both.project.goal), markers=[])
        saved = os.path.join(_apply(worktree, [inward, outward], record, force), "project")
    skipped = sorted(map(printable, both.worker.now.skipped))
    return Merged(as_changes(both.project.edits), saved if os.path.isdir(saved) else None, skipped)


def start_resolve(project: Site, path: str, force: bool = False) -> list[str]:
    """Bring the project's side into the worktree, so that the worker can resolve the conflicts.

    Return the conflicting files. If there are none, nothing changes. A text file gets conflict
    markers, with the worktree's side first.
    """
    git = Git(project)
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
        both = merge_trees(git, worktree)
        if not both.conflicts:
            return []
        outward = _rewrite(both.worker, both.project, "worktree")
        base = save_tree(git, both.project.now.tree)
        record = worktree.record._replace(base=base, markers=both.markers)
        _apply(worktree, [outward], record, force)
    return sorted(map(printable, both.conflicts))


def _refuse_sparse_deletions(side: Side) -> None:
    """Refuse to delete a file that is not checked out, which only the index could record."""
    deleted = (path for path, edit in side.edits.items() if not edit.exists)
    absent = [path for path in deleted if not os.path.lexists(os.path.join(side.git.root, path))]
    if absent:
        raise NotCheckedOut(absent)


def _rewrite(side: Side, other: Side, name: str) -> Rewrite:
    """Stage one side's files. A file taken whole from the other side keeps its exact bytes."""
    raw = {path: raw for path, raw in other.now.raw.items() if path not in other.edits}
    return prepare(side, set(side.edits), raw, name)


def _apply(worktree: Opened, rewrites: list[Rewrite], record: Record, force: bool) -> str:
    """Rename the files and the worktree's record together, so that a crash leaves the base true."""
    in_the_way = [path for rewrite in rewrites for path in rewrite.in_the_way]
    if in_the_way and not force:
        raise InTheWay(in_the_way)
    store = worktree.git.store
    saved = new_place(store, "saved", "merge")
    draft, place = os.path.join(staging(store), "record"), record_path(store, worktree.git.root)
    write_record(draft, record)
    renames = plan(rewrites, saved)
    renames.removals.append((place, os.path.join(saved, "record")))
    renames.arrivals.append((draft, place))
    apply_plan(store, renames)
    for rewrite in rewrites:
        drop_emptied_folders(rewrite)
    return saved
