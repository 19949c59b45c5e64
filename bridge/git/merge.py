"""Bringing a worktree and its project together, three-way, in files alone."""

import os
from typing import NamedTuple

from bridge.git.changes import as_changes, tree_edits
from bridge.git.command import Git, split
from bridge.git.errors import Conflict, GitError, InTheWay, NotCheckedOut, Unresolved, printable
from bridge.git.journal import carry_out, exclusive, staging
from bridge.git.locate import Site, has_file, is_under
from bridge.git.snapshot_store import Snapshot, new_place, save_tree
from bridge.git.snapshots import take
from bridge.git.stage_files import Rewrite, Side, drop_emptied_folders, plan, prepare, toward
from bridge.git.worktree_links import Record, record_path, write_record
from bridge.git.worktrees import Opened, open_worktree
from bridge.model.changes import Change


class Merged(NamedTuple):
    changes: list[Change]
    """What the project gained."""
    saved: str | None
    """The folder that holds the project's files that were overwritten or deleted."""
    skipped: list[str]
    """What stays unmerged: large new files, unreadable ones and other repositories."""


class _Joint(NamedTuple):
    project: Side
    worker: Side
    conflicts: list[str]
    markers: list[str]


def merge(project: Site, path: str, force: bool = False) -> Merged:
    """`force` overwrites ignored or skipped files that are in the way, and never a conflict."""
    git = Git(project)
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
        joint = _join(git, worktree)
        if joint.conflicts:
            raise Conflict(joint.conflicts)
        _refuse_sparse_deletions(joint.project)
        inward = _rewrite(joint.project, joint.worker, "project")
        outward = _rewrite(joint.worker, joint.project, "worktree")
        record = worktree.record._replace(base=save_tree(git.store, joint.project.goal), markers=[])
        saved = os.path.join(_apply(worktree, [inward, outward], record, force), "project")
    skipped = sorted(map(printable, joint.worker.now.skipped))
    return Merged(as_changes(joint.project.edits), saved if os.path.isdir(saved) else None, skipped)


def catch_up(project: Site, path: str, force: bool = False) -> list[str]:
    """Bring the project's side into the worktree, for its worker to resolve the conflicts.

    Gives their files, or changes nothing if there are none. Text gets markers, with the worktree's
    side first; any other file needs a look too.
    """
    git = Git(project)
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
        joint = _join(git, worktree)
        if not joint.conflicts:
            return []
        outward = _rewrite(joint.worker, joint.project, "worktree")
        base = save_tree(git.store, joint.project.now.tree)
        record = worktree.record._replace(base=base, markers=joint.markers)
        _apply(worktree, [outward], record, force)
    return sorted(map(printable, joint.conflicts))


def _join(git: Git, worktree: Opened) -> _Joint:
    if worktree.record.prefix != git.prefix:  # the merge would write that other folder
        made_for = os.path.normpath(os.path.join(git.root, worktree.record.prefix))
        raise GitError(f"the worktree was made for {made_for}, so only its patch can be applied")
    project, worker = _take_project(git, worktree.base), worktree.take()
    _refuse_markers(worktree, worker)
    base = git.line("commit-tree", "-m", "base", worktree.base.tree)
    first = git.line("commit-tree", "-m", "worktree", "-p", base, worker.tree)
    second = git.line("commit-tree", "-m", "project", "-p", base, project.tree)
    args = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", first, second)
    tree, *conflicts = split(git.run(*_plain_drivers(git, first, second), *args, ok=(0, 1)))
    # Where a file meets a folder, git moves the file to its name, a tilde and its commit.
    names = {path.removesuffix(f"~{first}").removesuffix(f"~{second}") for path in conflicts}
    ours, theirs = toward(git, project, tree), toward(worktree.git, worker, tree)
    return _Joint(ours, theirs, sorted(names), [f"< {first}", f"> {second}"])


def _take_project(git: Git, base: Snapshot) -> Snapshot:
    """A file of the base that the project now ignores, or that has grown large, is not deleted."""
    now = take(git)
    ignored = set(now.ignored)
    unseen = [
        path
        for path, edit in tree_edits(git, base.tree, now.tree).items()
        if not edit.exists and (path in now.skipped or is_under(path, ignored))
    ]
    return take(git, also=unseen) if unseen else now


def _plain_drivers(git: Git, first: str, second: str) -> list[str]:
    """Settings that replace the user's merge drivers, which may drop a side, as `ours` does."""
    query = ("config", "-z", "--name-only", "--get-regexp", r"^merge\..+\.driver$")
    plain = f"git merge-file -L {first} -L base -L {second} %A %O %B || exit 1"
    keys = split(git.run(*query, ok=(0, 1)))
    return [word for key in keys for word in ("-c", f"{key}={plain}")]


def _refuse_markers(worktree: Opened, now: Snapshot) -> None:
    """Our markers name a commit of ours, so no other text is mistaken for one."""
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


def _refuse_sparse_deletions(side: Side) -> None:
    """Only the index could say that a file which is not checked out is deleted."""
    deleted = (path for path, edit in side.edits.items() if not edit.exists)
    absent = [path for path in deleted if not os.path.lexists(os.path.join(side.git.root, path))]
    if absent:
        raise NotCheckedOut(absent)


def _rewrite(side: Side, other: Side, name: str) -> Rewrite:
    """A file that comes whole from the other side comes with that side's very bytes."""
    raw = {path: raw for path, raw in other.now.raw.items() if path not in other.edits}
    return prepare(side, set(side.edits), raw, name)


def _apply(worktree: Opened, rewrites: list[Rewrite], record: Record, force: bool) -> str:
    """The record moves with the files, so that the base is true after any crash."""
    in_the_way = [path for rewrite in rewrites for path in rewrite.in_the_way]
    if in_the_way and not force:
        raise InTheWay(in_the_way)
    store = worktree.git.store
    saved = new_place(store, "saved", "merge")
    draft, place = os.path.join(staging(store), "record"), record_path(store, worktree.git.root)
    write_record(store, draft, record)
    renames = plan(rewrites, saved)
    renames.removals.append((place, os.path.join(saved, "record")))
    renames.arrivals.append((draft, place))
    carry_out(store, renames)
    for rewrite in rewrites:
        drop_emptied_folders(rewrite)
    return saved
