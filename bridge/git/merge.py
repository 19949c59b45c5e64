"""Merge a worktree into its project. Only files change, never the index or a branch."""

import os
import time
from typing import NamedTuple

from bridge.git import errors, lfs
from bridge.git.changes import as_changes, compare, tree_edits, with_edits
from bridge.git.command import Git, filters_of
from bridge.git.conflicts import BothSides, merge_trees
from bridge.git.errors import printable
from bridge.git.journal import exclusive
from bridge.git.locate import Site, has_file, is_folder, is_under, unfinished_operation
from bridge.git.open_worktree import Opened, open_worktree
from bridge.git.other_copies import with_other_copy
from bridge.git.snapshot_store import Snapshot
from bridge.git.snapshots import store_snapshot
from bridge.git.stage_files import Rewrite, Source, keep_form, prepare, toward
from bridge.git.submodule_copies import fingerprints, follow_project
from bridge.git.three_way import apply_cleanly
from bridge.git.undo_merge import remember_merge
from bridge.git.user_files import Saved, UserFiles
from bridge.git.worktree_links import Record
from bridge.model.changes import Change


class Merged(NamedTuple):
    changes: list[Change]
    """The changes that the project gained."""
    saved: Saved | None
    skipped: list[str]
    """The unreadable files and other repositories that a forced merge left in the worktree."""
    kept: list[str]
    """The files in which the user's changes stay, although the worker discarded them."""


class Resolving(NamedTuple):
    conflicts: list[str]
    saved: Saved | None


class Trial(NamedTuple):
    """A merge whose result is only in the worktree, where it can be tested."""

    project: str
    tree: str
    """The trees of the project and of the worktree."""
    is_empty: bool
    """True if the merge would change nothing in the project."""
    saved: Saved | None
    snapshot: str
    """The worktree's files, with the large ones that `tree` lacks."""
    submodules: dict[str, str]
    """The fingerprints of the project's submodules."""


def merge(
    project: Site, path: str, handle: str, force: bool = False, tested: Trial | None = None
) -> Merged:
    """Merge the worktree, and remember the merge under the handle's name for `undo_merge`.

    `force` accepts another branch and a partial merge, and saves the files that are in the way.
    It never overrides a conflict. With `tested`, both sides must still be as that trial left them.
    """
    git = Git(project)
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
        both, inward, skipped = _plan(git, worktree, force)
        goal = both.merged.tree
        if tested and not _is_as_tested(git, both, tested):
            raise errors.ChangedMeanwhile("files have changed since the merged result was tested")
        files = UserFiles(git.store, "merge")
        files.rewrite(inward, [git.tree_of(both.project.head)], merging=True)
        remember_merge(files, inward, handle, worktree)
        _level_worktree(files, git, worktree, both, goal, force)
        saved = files.commit()
    changes = as_changes(git, both.project.tree, goal, inward.side.edits)
    return Merged(changes, saved, [*map(printable, skipped)], _kept(worktree, both))


def try_in_worktree(project: Site, path: str, force: bool = False) -> Trial:
    """Give the worktree the merged files, unless `merge` would refuse. The project is only read."""
    git = Git(project)
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
        both, _, skipped = _plan(git, worktree, force)
        if skipped:
            raise errors.Untestable(skipped)
        ours, worker, saved = both.project.tree, both.worker, None
        is_empty, earlier = both.merged.tree == ours, worktree.record
        if not is_empty and (ours != worktree.base.tree or worker.discarded):
            files = UserFiles(git.store, "merge")
            _level_worktree(files, git, worktree, both, ours, force)
            saved, worktree = files.commit(), open_worktree(git, path)
        marks = fingerprints(git, ours)
        if not is_empty:
            replaced = follow_project(git, ours, marks, worktree)
            saved, worktree = saved or replaced, open_worktree(git, path)
        now = worker.on_disk if worktree.record == earlier else worktree.take()
        return Trial(ours, now.tree, is_empty, saved, store_snapshot(worktree.git, now), marks)


def _is_as_tested(git: Git, both: BothSides, tested: Trial) -> bool:
    now = both.project.tree, both.worker.on_disk.tree, fingerprints(git, both.project.tree)
    return now == (tested.project, tested.tree, tested.submodules)


def start_resolve(project: Site, path: str, force: bool = False) -> Resolving:
    """Bring the project's side into the worktree, so that the worker can resolve the conflicts.

    If there are none, nothing changes. A text file gets conflict markers.
    """
    git = Git(project)
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
        if not force:
            _refuse_other_branch(git, worktree.record)
        both = merge_trees(git, worktree)
        if not both.merged.conflicts:
            return Resolving([], None)
        files = UserFiles(git.store, "merge")
        _level_worktree(files, git, worktree, both, both.project.tree, force)
        return Resolving([*map(printable, both.merged.conflicts)], files.commit())


def _plan(git: Git, worktree: Opened, force: bool) -> tuple[BothSides, Rewrite, list[str]]:
    """Stage the project's new files, or refuse. Also return the paths that must be skipped."""
    if not force:
        _refuse_other_branch(git, worktree.record)
    both = merge_trees(git, worktree)
    goal, worker = both.merged.tree, both.worker
    if both.merged.conflicts:
        raise errors.Conflict(both.merged.conflicts)
    inward = _stage(git, both.project, goal, worktree.git, worker.now, "project")
    _refuse_what_force_cannot_fix(inward)
    skipped = compare(worktree.git, worktree.base, worker.work).skipped
    if skipped and not force:
        raise errors.Incomplete(skipped)
    if not force and (blocking := inward.in_the_way | _newly_hidden(inward, worktree.record)):
        raise errors.InTheWay(blocking)
    return both, inward, skipped


def _level_worktree(
    files: UserFiles, git: Git, worktree: Opened, both: BothSides, base: str, force: bool
) -> None:
    """Give the worktree the merged files and a new base. It keeps its set-up's output."""
    project, worker, merged = both
    goal, _ = apply_cleanly(git, merged.tree, worktree.base.tree, worker.prepared)
    outward = _stage(worktree.git, worker.now, goal, git, project, "worktree")
    untouched = worktree.record.repositories.keys() - worker.now.skipped.keys()
    if not force and (
        blocking := [one for one in outward.in_the_way if not is_under(one, untouched)]
    ):
        raise errors.InTheWay(blocking)
    # The worktree's own commits are no copy, because they go when it is closed.
    trees = {git.tree_of(project.head), worktree.start_tree()}
    if worktree.record.users:
        trees.add(worktree.users_tree())
    set_up = tree_edits(git, worktree.base.tree, worker.prepared)
    trees.add(with_edits(git, worktree.start_tree(), set_up))
    files.rewrite(outward, trees, True, under=os.path.relpath(worktree.git.root, git.root))
    record = _with_users_changes(worktree, both, base)._replace(
        markers=merged.markers if merged.conflicts else [],
        branch=git.branch(),
        levelled_ns=time.time_ns(),
        tidied=False,
        kept=[] if base == merged.tree else _kept(worktree, both),
    )
    files.write_record(worktree.record_file(), record.encode())


def _kept(worktree: Opened, both: BothSides) -> list[str]:
    return sorted({*worktree.record.kept, *map(printable, both.worker.discarded)})


def _with_users_changes(worktree: Opened, both: BothSides, base: str) -> Record:
    """Return the record with the new base, and with what the user changed since the old one."""
    git, project, old_base = worktree.git, both.project, worktree.base.tree
    users = with_edits(git, *apply_cleanly(git, worktree.users_tree(), old_base, project.tree))
    workers = tree_edits(git, old_base, both.worker.work.tree)
    results = tree_edits(git, project.tree, both.merged.tree)
    outdated = dict(worktree.record.outdated)
    earlier_users = worktree.record.users or worktree.record.base
    for path, edit in tree_edits(git, old_base, project.tree).items():
        versions = {edit.old_blob} if edit.existed else set()
        if path in workers and workers[path].exists and not both.merged.conflicts:
            versions.add(workers[path].new_blob)
        blobs = {**outdated.get(path, {}), **dict.fromkeys(versions, earlier_users)}
        current = {edit.new_blob, results.get(path, edit).new_blob}
        outdated[path] = {blob: name for blob, name in blobs.items() if blob not in current}
    record = worktree.with_base(base, both.worker.prepared, project.head)
    stored = store_snapshot(git, Snapshot(users, project.head))
    return record._replace(users=stored, outdated=outdated)


def _stage(git: Git, now: Snapshot, goal: str, origin: Git, other: Snapshot, name: str) -> Rewrite:
    """Stage one side's files. A file taken whole from the other side keeps its exact bytes."""
    side, blended = toward(git, now, goal), tree_edits(git, other.tree, goal)
    sources: dict[str, Source] = {
        path: other.raw.get(path) or os.path.join(origin.root, path)
        for path in side.edits.keys() - blended.keys()
        if path in other.raw or (has_file(origin.root, path) and path not in other.skipped)
    }
    rewrite = prepare(side, set(side.edits), sources, other.private_folders, name)
    keep_form(rewrite, set(rewrite.paths) - sources.keys(), origin.root)
    return rewrite


def _refuse_other_branch(git: Git, record: Record) -> None:
    if operation := unfinished_operation(git.root):
        raise errors.OtherBranch(f"you are in the middle of a {operation}")
    if record.branch is not None and (branch := git.branch()) != record.branch:
        then, now = (name or "a detached HEAD" for name in (record.branch, branch))
        raise errors.OtherBranch(f"its work is based on {then}, and you are now on {now}")


def _refuse_what_force_cannot_fix(inward: Rewrite) -> None:
    git, now, _, edits = inward.side
    # Only the index could record the deletion of a file that is not checked out.
    deleted = (path for path, edit in edits.items() if not edit.exists)
    if absent := [path for path in deleted if not os.path.lexists(os.path.join(git.root, path))]:
        raise errors.NotCheckedOut(absent)
    unrecorded = {*now.ignored, *now.skipped}
    folders = (path for path in inward.paths if is_folder(os.path.join(git.root, path)))
    if replaced := [path for path in folders if is_under(path, unrecorded)]:
        raise errors.IgnoredFolder(replaced)


def _newly_hidden(inward: Rewrite, record: Record) -> set[str]:
    """Find the files that would lose content which a filter hides, and the worker never had."""
    git, now, _, edits = inward.side
    filtered = {
        path
        for path, name in filters_of(git, inward.paths).items()
        if name != lfs.FILTER and edits[path].existed and has_file(git.root, path)
        if os.lstat(os.path.join(git.root, path)).st_mtime_ns > record.levelled_ns
    }
    return filtered - with_other_copy(inward, filtered, [now.tree], merging=True)
