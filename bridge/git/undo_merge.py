"""Remember each handle's last merge, and take it back."""

import json
import os
from typing import NamedTuple

from bridge.git.changes import tree_edits, updated, with_edits, write_patch
from bridge.git.command import Git
from bridge.git.errors import NoMerge
from bridge.git.journal import exclusive
from bridge.git.locate import Site, has_file
from bridge.git.open_worktree import Opened, open_worktree
from bridge.git.snapshot_store import Snapshot, load, read
from bridge.git.snapshots import keep_raw, recordable, store_snapshot, take
from bridge.git.stage_files import Rewrite
from bridge.git.three_way import apply_cleanly
from bridge.git.undo import Undone, stage_undo
from bridge.git.untold import mark_told, note_untold
from bridge.git.user_files import UserFiles


class LastMerge(NamedTuple):
    """A handle's last merge that changed the project. The fields are stored in this order."""

    before: str
    after: str
    """The snapshots of the project around the merge."""
    worktree: str
    """The worktree's path, relative to the store."""


def remember_merge(files: UserFiles, inward: Rewrite, handle: str, worktree: Opened) -> None:
    """Record the exact bytes of the project's files before and after a merge that is staged."""
    if not inward.paths:
        return
    git, now, goal, _ = inward.side
    unrecorded = recordable(git.root, inward.in_the_way)
    tree = updated(git, now.tree, ("--add", "--replace", "--stdin"), unrecorded)
    names = []
    for state, root in ((tree, git.root), (goal, inward.staged)):
        paths = recordable(root, {*inward.paths, *unrecorded})
        raw = keep_raw(git, {path: os.lstat(f"{root}/{path}").st_mode for path in paths}, root)
        snapshot = Snapshot(state, now.head, raw, private_folders=now.private_folders)
        names.append(store_snapshot(git, snapshot))
    merge = LastMerge(names[0], names[1], os.path.relpath(worktree.git.root, git.store))
    files.write_record(_record_file(git, handle), json.dumps(merge).encode())


def undo_merge(project: Site, handle: str, force: bool = False) -> Undone:
    """Take the handle's last merge out of the project, by the rules of `undo`.

    The work is then unmerged again. If the worktree is gone, the work is kept as a patch.
    """
    git = Git(project)
    with exclusive(git.store, git.deadline):
        try:
            merge = LastMerge(*read(_record_file(git, handle)))
        except FileNotFoundError:
            raise NoMerge(f"{handle} has no merge to take back") from None
        before, after = load(git.store, merge.before), load(git.store, merge.after)
        edits = tree_edits(git, after.tree, before.tree)
        now = take(git, also=[path for path in edits if has_file(git.root, path)])
        rewrite = stage_undo(git, before, after, now, force)
        path, patch = os.path.normpath(os.path.join(git.store, merge.worktree)), None
        if os.path.isdir(path):
            files, worktree = UserFiles(git.store, "undo"), open_worktree(git, path)
            # The base may have gained the user's later lines, which must not become work.
            base = with_edits(git, *apply_cleanly(git, worktree.base.tree, after.tree, before.tree))
            record = worktree.with_base(base, worktree.prepared().tree, now.head)
            files.write_record(worktree.record_file(), record.encode())
            # The worktree is a copy of the merged work, but never of the user's later edits.
            changed_since = tree_edits(git, after.tree, worktree.take().tree)
            still_there = updated(git, after.tree, ("--force-remove", "--stdin"), changed_since)
            copies = [git.tree_of(now.head), still_there]
        else:
            files = UserFiles(git.store, os.path.basename(path), area="unmerged")
            patch = os.path.join(files.place, "unmerged.patch")
            write_patch(git, before, after, patch)
            copies = []
        files.rewrite(rewrite, copies)
        files.write_record(_record_file(git, handle), None)
        saved = files.commit()
        if patch and not saved:
            mark_told(note_untold(git.store, files.place))
        return Undone.of(rewrite.paths, saved)._replace(patch=patch)


def _record_file(git: Git, handle: str) -> str:
    return os.path.join(git.store, "merges", handle)
