"""Snapshot a worktree before a command runs in it, and put back what that command wrote."""

import os
from collections.abc import Callable
from typing import NamedTuple

from bridge.git.changes import compare
from bridge.git.command import Git
from bridge.git.journal import exclusive
from bridge.git.locate import Site
from bridge.git.open_worktree import open_for_its_turn, open_worktree
from bridge.git.snapshot_store import Snapshot, load, new_place, save
from bridge.git.snapshots import store_snapshot
from bridge.git.undo import stage_undo
from bridge.git.user_files import UserFiles


class Written(NamedTuple):
    """The files that a command wrote in a worktree."""

    put_back: list[str]
    kept: list[str]
    """The files that it changed and that can't be put back, since no snapshot has their content."""
    saved_in: str
    """The folder that holds the command's versions, if it left any."""


def snapshot_worktree(project: Site, path: str) -> str:
    """Snapshot the worktree as a merge sees it, and return the snapshot's id."""
    worktree = open_for_its_turn(Git(project), path)
    return store_snapshot(worktree.git, worktree.take())


def put_back(project: Site, path: str, before: str, may_write: Callable[[Written], bool]) -> str:
    """Return the worktree to the snapshot `before`, and save the files that this replaces.

    If any file has changed, `may_write` is asked first, while the lock is held. Ignored files stay,
    so the result is the id of that snapshot with the paths that are ignored now.
    """
    git = Git(project)
    old, saved = load(git.store, before), None
    written = Written([], [], new_place(git.store, "saved", "check"))
    while True:
        with exclusive(git.store, git.deadline):
            worktree = open_worktree(git, path)
            new, files = worktree.take(), UserFiles(git.store, "check", place=written.saved_in)
            paths, kept = _stage(worktree.git, old, new, files)
            written = written._replace(put_back=sorted({*written.put_back, *paths}), kept=kept)
            if not ((paths or kept) and may_write(written)):
                break
            saved = files.commit() or saved
        # With the earlier ignore rules back, git shows what the command's rules hid.
        if ".gitignore" not in map(os.path.basename, paths):
            break
    if saved:
        saved.tell()
    return before if old.ignored == new.ignored else save(git, old._replace(ignored=new.ignored))


def _stage(git: Git, old: Snapshot, new: Snapshot, files: UserFiles) -> tuple[set[str], list[str]]:
    """Stage the earlier files. Return the paths that this puts back, and those that it can't."""
    if (old.tree, old.raw, old.skipped) == (new.tree, new.raw, new.skipped):
        return set(), []
    rewrite = stage_undo(git, old, new, new, force=True)
    files.rewrite(rewrite, [old.tree])
    unrecorded = set(compare(git, old, new).skipped).difference(rewrite.paths)
    added = {one for one in unrecorded - old.skipped.keys() if _is_new(git, old.tree, one)}
    for one in added:
        files.remove(os.path.join(git.root, one), saved_as=one)
    return {*rewrite.paths, *added}, sorted(unrecorded - added)


def _is_new(git: Git, tree: str, path: str) -> bool:
    is_there = os.path.lexists(os.path.join(git.root, path))
    return is_there and not git.run("ls-tree", "-z", tree, "--", path)
