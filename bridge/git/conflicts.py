"""Detect merge conflicts, by a three-way merge of a worktree's work and its project."""

import os
import re
from collections import defaultdict
from typing import NamedTuple

from bridge.git import lfs
from bridge.git.changes import paths_in, tree_edits, with_edits, without
from bridge.git.command import Git
from bridge.git.errors import GitError, Unresolved
from bridge.git.locate import file_mark, folded, has_file, ignores_case, is_under, parents_of
from bridge.git.open_worktree import Opened
from bridge.git.snapshot_store import Snapshot
from bridge.git.snapshots import take
from bridge.git.stage_files import is_text
from bridge.git.three_way import TreeMerge, merge_three_way
from bridge.git.unmerged_work import Work, find_work, rewritten_after_tidying

_ANY_MARKER = re.compile(rb"^(<{7,}|>{7,}) ")


class BothSides(NamedTuple):
    """The project and the worktree as they are now, and the result of merging them."""

    project: Snapshot
    worker: Work
    merged: TreeMerge


def merge_trees(git: Git, worktree: Opened) -> BothSides:
    """Merge the two sides in git's object store. No file of either side changes."""
    if worktree.record.prefix != git.prefix:  # the merge would write that other folder
        made_for = os.path.normpath(os.path.join(git.root, worktree.record.prefix))
        raise GitError(f"the worktree was made for {made_for}, so only its patch can be applied")
    return merge_with(git, worktree, _take_project(git, worktree.base))


def merge_with(git: Git, worktree: Opened, project: Snapshot) -> BothSides:
    """Merge the worktree's work with a snapshot of the project, or of a branch's tip."""
    worker = find_work(worktree, with_large_files=True)
    _refuse_unresolved(worktree, worker.now)
    base = with_edits(git, worktree.base.tree, rewritten_after_tidying(worktree, worker.work.tree))
    tree, conflicts, markers = merge_three_way(git, base, worker.work.tree, project.tree)
    # Markers can't show these conflicts, so the worker's side stays, as it does for a binary file.
    clashes = _case_clashes(git, tree, [project.tree, worker.now.tree])
    unmarked = clashes | lfs.files_in_lfs(git, conflicts)
    if unmarked:
        edits = tree_edits(git, worker.now.tree, tree).items()
        tree = without(git, tree, {path: edit for path, edit in edits if is_under(path, unmarked)})
    return BothSides(project, worker, TreeMerge(tree, sorted({*conflicts, *clashes}), markers))


def _take_project(git: Git, base: Snapshot) -> Snapshot:
    """Snapshot the project, including the base's files that are now ignored or too large."""
    now = take(git)
    ignored = set(now.ignored)
    unseen = [
        path
        for path, edit in tree_edits(git, base.tree, now.tree).items()
        if not edit.exists and (path in now.skipped or is_under(path, ignored))
    ]
    return take(git, also=unseen) if unseen else now


def _case_clashes(git: Git, merged: str, sides: list[str]) -> set[str]:
    """Find the names in the merged tree that this file system takes for one and the same."""
    if not ignores_case(git.root):
        return set()
    spellings = defaultdict(set)
    for name in _names_in(git, merged):
        spellings[folded(name)].add(name)
    clashes = [names for names in spellings.values() if len(names) > 1]
    older = [_names_in(git, side) for side in sides] if clashes else []
    return {name for names in clashes if not any(names <= one for one in older) for name in names}


def _names_in(git: Git, tree: str) -> set[str]:
    files = paths_in(git, tree)
    return parents_of(files).union(files)


def _refuse_unresolved(worktree: Opened, now: Snapshot) -> None:
    """Refuse if conflict markers remain, or if nobody has touched a file that needs a decision.

    Our markers name our own commits, so no other text matches. Any other marker counts only in a
    file that the worktree's index has as unmerged.
    """
    root, record = worktree.git.root, worktree.record
    left = {path for path, mark in record.undecided.items() if file_mark(f"{root}/{path}") == mark}
    if record.markers:
        ours = re.compile(os.fsencode("|".join(map(re.escape, record.markers))))
        edited = tree_edits(worktree.git, worktree.base.tree, now.tree)
        left.update(path for path in edited if _has_marker(root, path, ours))
    left.update(path for path in worktree.in_conflict() if _has_marker(root, path, _ANY_MARKER))
    if left:
        raise Unresolved(sorted(left))


def _has_marker(root: str, path: str, marker: re.Pattern[bytes]) -> bool:
    full = os.path.join(root, path)
    if not (has_file(root, path) and is_text(full, of_any_size=True)):
        return False
    with open(full, "rb") as file:
        return any(map(marker.search, file))
