"""Detect merge conflicts, by a three-way merge of a worktree's tree and its project's."""

import os
from typing import NamedTuple

from bridge.git.changes import tree_edits
from bridge.git.command import Git, decode_list
from bridge.git.errors import GitError, Unresolved
from bridge.git.locate import has_file, is_under
from bridge.git.snapshot_store import Snapshot
from bridge.git.snapshots import take
from bridge.git.stage_files import Side, toward
from bridge.git.worktrees import Opened


class ThreeWay(NamedTuple):
    """The result of a three-way merge: the edits that each side needs, and the conflicts."""

    project: Side
    worker: Side
    conflicts: list[str]
    markers: list[str]


def merge_trees(git: Git, worktree: Opened) -> ThreeWay:
    """Merge the two sides in git's object store. No file of either side changes."""
    if worktree.record.prefix != git.prefix:  # the merge would write that other folder
        made_for = os.path.normpath(os.path.join(git.root, worktree.record.prefix))
        raise GitError(f"the worktree was made for {made_for}, so only its patch can be applied")
    project, worker = _take_project(git, worktree.base), worktree.take()
    _refuse_markers(worktree, worker)
    base = git.line("commit-tree", "-m", "base", worktree.base.tree)
    first = git.line("commit-tree", "-m", "worktree", "-p", base, worker.tree)
    second = git.line("commit-tree", "-m", "project", "-p", base, project.tree)
    args = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", first, second)
    tree, *conflicts = decode_list(git.run(*_plain_drivers(git, first, second), *args, ok=(0, 1)))
    # Where a file meets a folder, git moves the file to its name, a tilde and its commit.
    names = {path.removesuffix(f"~{first}").removesuffix(f"~{second}") for path in conflicts}
    ours, theirs = toward(git, project, tree), toward(worktree.git, worker, tree)
    return ThreeWay(ours, theirs, sorted(names), [f"< {first}", f"> {second}"])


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


def _plain_drivers(git: Git, first: str, second: str) -> list[str]:
    """Return settings that replace the user's merge drivers, because a driver may drop a side."""
    query = ("config", "-z", "--name-only", "--get-regexp", r"^merge\..+\.driver$")
    plain = f"git merge-file -L {first} -L base -L {second} %A %O %B || exit 1"
    keys = decode_list(git.run(*query, ok=(0, 1)))
    return [word for key in keys for word in ("-c", f"{key}={plain}")]


def _refuse_markers(worktree: Opened, now: Snapshot) -> None:
    """Refuse if conflict markers remain. They name our own commits, so no other text matches."""
    markers = [os.fsencode(marker) for marker in worktree.record.markers]
    if not markers:
        return
    root, marked = worktree.git.root, []
    for path in tree_edits(worktree.git, worktree.base.tree, now.tree):
        full = os.path.join(root, path)
        if has_file(root, path) and not os.path.islink(full):
            with open(full, "rb") as file:
                text = file.read()
            if any(marker in text for marker in markers):
                marked.append(path)
    if marked:
        raise Unresolved(marked)
