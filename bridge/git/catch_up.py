"""Bring a branch's new commits into a worktree, which then holds what its next commit would."""

import os
from contextlib import suppress
from typing import NamedTuple

from bridge.git.caches import is_tagged
from bridge.git.changes import compare, tree_edits, with_edits
from bridge.git.command import Git
from bridge.git.conflicts import BothSides, merge_with
from bridge.git.errors import Incomplete, Unresolved, printable
from bridge.git.journal import exclusive
from bridge.git.locate import Site, file_mark, has_file, is_folder, is_under, parents_of
from bridge.git.open_worktree import Opened, open_worktree
from bridge.git.snapshot_store import Snapshot, entries, scratch
from bridge.git.stage_files import Rewrite, prepare, toward
from bridge.git.submodule_copies import follow_commit
from bridge.git.three_way import apply_cleanly
from bridge.git.unrecorded_files import missing_from_a_checkout, supplied_folders
from bridge.git.user_files import Saved, UserFiles
from bridge.git.worktree_links import Record, write_record


class CaughtUp(NamedTuple):
    tree: str
    """The tree to commit on the branch's tip."""
    written: list[str]
    """The files that this tree adds or changes."""
    is_empty: bool
    on_disk: Snapshot
    """The files that a check would test now. They also have the output of `worktree_setup`."""
    is_exact: bool
    """True if those files are known to be what `tree` was made from, with no edit in between."""
    extras: list[str]
    """The new ignored files, build output and empty folders. No commit can have them."""
    conflicts: list[str]
    saved: Saved | None


def catch_up(project: Site, path: str, tip: str) -> CaughtUp:
    """Merge `tip` into the worktree, and make it the worktree's base and HEAD.

    A conflicting text gets markers. Later calls raise Unresolved while a marker remains, or while a
    conflicting file is untouched. In a binary file, nothing else shows that a side would be lost.
    """
    git = Git(project)
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
        theirs = _files_of(git, tip)
        both = merge_with(git, worktree, theirs)
        if skipped := compare(worktree.git, worktree.base, both.worker.work).skipped:
            raise Incomplete(skipped)
        saved, earlier, goal = None, worktree.record, both.worker.now.tree
        if worktree.record.start != tip:
            goal, saved = _level(git, worktree, both)
            worktree = open_worktree(git, path)
        has_submodules = worktree.record.repositories or has_file(path, ".gitmodules")
        if has_submodules and not both.merged.conflicts:
            replaced = follow_commit(git, theirs.tree, worktree)
            saved, worktree = saved or replaced, open_worktree(git, path)
    now = both.worker.on_disk if worktree.record == earlier else worktree.take()
    edits = tree_edits(git, theirs.tree, both.merged.tree)
    written = [name for name, edit in edits.items() if edit.exists]
    extras = missing_from_a_checkout(worktree.git, now)
    tree, conflicts = both.merged.tree, [*map(printable, both.merged.conflicts)]
    return CaughtUp(tree, written, not edits, now, now.tree == goal, extras, conflicts, saved)


def catch_up_if_clean(project: Site, path: str, tip: str) -> Saved | None:
    """Do the same, unless that would conflict or `worktree_setup` has yet to finish."""
    git = Git(project)
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
        if worktree.record.start == tip or worktree.record.before_setup:
            return None
        try:
            both = merge_with(git, worktree, _files_of(git, tip))
        except Unresolved:
            return None
        if both.merged.conflicts or both.worker.work.skipped:
            return None
        return _level(git, worktree, both)[1]


def remove_extras(project: Site, path: str, extras: list[str], cwd: str) -> Saved | None:
    """Move those paths to the saved work, and delete each new folder that is then empty.

    A folder that is tagged as a cache is deleted unsaved. The worker's own folder, `cwd`, stays.
    """
    git = Git(project)
    with scratch(git.store) as trash, exclusive(git.store, git.deadline):
        files = UserFiles(git.store, os.path.basename(path))
        for name in (one for one in extras if not is_under(cwd, {one})):
            full = os.path.join(path, name)
            if is_tagged(full):
                files.discard(full, trash)
            elif not is_folder(full) or entries(full):
                files.remove(full, saved_as=name)
        saved = files.commit()
        kept = {git.prefix, cwd, *supplied_folders(open_worktree(git, path).git)}
    for folder in sorted({*extras, *parents_of(extras)} - kept, reverse=True):
        with suppress(OSError):
            os.rmdir(os.path.join(path, folder))
    return saved


def mark_committed(project: Site, path: str, commit: str) -> None:
    """Make a commit of the worktree's work its base, so that this work counts as merged."""
    git = Git(project)
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
        record = _based_on(worktree, _files_of(git, commit), worktree.prepared().tree)
        write_record(worktree.record_file(), record)


def _files_of(git: Git, commit: str) -> Snapshot:
    return Snapshot(git.line("rev-parse", git.tree_of(commit)), commit)


def _level(git: Git, worktree: Opened, both: BothSides) -> tuple[str, Saved | None]:
    """Give the worktree the merged files. Return the tree that it should now have."""
    tip, worker, merged = both
    inside, old_base = worktree.git, worktree.base.tree
    goal, _ = apply_cleanly(git, merged.tree, old_base, worker.prepared)
    side = toward(inside, worker.now, goal)
    set_up = with_edits(git, old_base, tree_edits(git, old_base, worker.prepared))
    files = UserFiles(git.store, os.path.basename(inside.root))
    rewrite = prepare(side, set(side.edits), {}, {}, "worktree")
    files.rewrite(rewrite, {tip.tree, old_base, set_up}, merging=True)
    record = _based_on(worktree, tip, worker.prepared)._replace(
        undecided=_marks_of(rewrite, merged.conflicts),
        markers=merged.markers if merged.conflicts else [],
        # The new index will lack what the worker has added with `git add --force`.
        made_ignored=sorted({*worktree.record.made_ignored, *worktree.forced()}),
    )
    files.write_record(worktree.record_file(), record.encode())

    def move_head() -> None:
        # With its old HEAD, a worker's `git checkout .` would revert the branch's new commits.
        inside.run_plain("update-ref", "--no-deref", "-m", "catch up", "HEAD", str(tip.head))
        inside.run_plain("read-tree", "--reset", tip.tree)

    return goal, files.commit(move_head)


def _marks_of(rewrite: Rewrite, conflicts: list[str]) -> dict[str, str | None]:
    """Return the mark that each conflicting file will have after the rewrite."""
    # Where a file meets a folder, git moves the file to its name, a tilde and its commit.
    moved = (one for one in rewrite.paths if one.rpartition("~")[0] in conflicts)
    roots = {
        one: rewrite.staged if one in rewrite.paths else rewrite.side.git.root
        for one in (*conflicts, *moved)
    }
    return {one: file_mark(f"{root}/{one}") for one, root in roots.items() if has_file(root, one)}


def _based_on(worktree: Opened, base: Snapshot, prepared: str) -> Record:
    record = worktree.with_base(base.tree, prepared, base.head)
    return record._replace(start=base.head, users=record.base, tidied=False)
