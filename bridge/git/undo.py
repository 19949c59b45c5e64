"""Undo the changes between two snapshots."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bridge.git import errors
from bridge.git.changes import Edit, compare, tree_edits
from bridge.git.clean_filters import still_as_before, unfiltered
from bridge.git.command import Git, encode_list
from bridge.git.errors import printable
from bridge.git.journal import exclusive
from bridge.git.locate import Site, file_mark, has_file, is_under
from bridge.git.snapshot_store import Raw, Snapshot, load
from bridge.git.snapshots import take_with
from bridge.git.stage_files import Rewrite, prepare, toward
from bridge.git.user_files import Saved, UserFiles
from bridge.git.worktree_links import read_record


class Undone(NamedTuple):
    paths: list[str]
    """The files that were restored or removed. Empty if nothing needed undoing."""
    saved: Saved | None = None
    skipped: Sequence[str] = ()
    """The turn's changes that a forced undo left, because their content was not recorded."""
    others: Sequence[str] = ()
    """The files that someone else changed while the turn ran. They are left alone."""
    patch: str | None = None
    """For a merge whose worktree is gone, the file that holds the work."""

    @classmethod
    def of(cls, paths: Iterable[str], saved: Saved | None) -> "Undone":
        return cls(sorted(map(printable, paths)), saved)


def undo(site: Site, before: str, after: str, force: bool = False) -> Undone:
    """Restore the earlier files, or refuse and name the files that prevent it.

    `force` overwrites later edits and changes of unknown origin, and accepts a partial undo.
    """
    git = Git(site)
    with exclusive(git.store, git.deadline):
        old, new = load(git.store, before), load(git.store, after)
        others, doubtful, unrecorded, made = new.attribution
        difference = compare(git, old, new)
        skipped = {*difference.skipped, *unrecorded}.difference(others)
        if skipped and not force:
            raise errors.Incomplete(skipped)
        # The turn may have made a file ignored, besides writing it.
        written = [path for path, edit in difference.edits.items() if edit.exists and edit.existed]
        rewrite = stage_undo(git, old, new, take_with(git, written), force)
        if not force and (unsure := set(doubtful).intersection(rewrite.paths)):
            raise errors.UnknownAuthor(unsure)
        ignored = {path for path in made if has_file(git.root, path)}.difference(rewrite.paths)
        edited = [path for path in ignored if file_mark(f"{git.root}/{path}") != made[path]]
        if edited and not force:
            raise errors.InTheWay(edited)
        files = UserFiles(git.store, "undo")
        files.rewrite(rewrite, [git.tree_of(_lasting_commit(git, rewrite.side.now))])
        for path in ignored:
            files.remove(os.path.join(git.root, path), saved_as=path)
        done = Undone.of([*rewrite.paths, *ignored], files.commit())
    changed_by_others = tree_edits(git, old.tree, new.tree).keys() & others
    return done._replace(
        skipped=sorted(map(printable, skipped)), others=sorted(map(printable, changed_by_others))
    )


def _lasting_commit(git: Git, now: Snapshot) -> str | None:
    """Return the commit whose files count as copies: HEAD, or in a worktree the one it began at.

    A worktree's later commits don't count, because `close` removes them.
    """
    try:
        return read_record(git.store, git.root).start
    except errors.Gone:  # this is not one of our worktrees
        return now.head


def stage_undo(git: Git, old: Snapshot, new: Snapshot, now: Snapshot, force: bool) -> Rewrite:
    """Stage the earlier version of each changed file. A later edit is refused without `force`."""
    difference, later = compare(git, old, new), _edited_later(git, new, now)
    unseen = {*difference.left_out, *old.skipped, *new.skipped}
    retouched = {
        path
        for path in _retouched(git, old, new)
        if not is_under(path, unseen) and not is_under(path, git.own)
    }
    paths = (difference.edits.keys() | (retouched - later)).difference(new.attribution.others)
    clean = {path: edit for path, edit in difference.edits.items() if path not in old.raw}
    exact = {
        **_never_converted(git, clean),
        **old.raw,
        **still_as_before(git, old, difference.edits),
    }
    rewrite = prepare(toward(git, now, old.tree), paths, exact, old.private_folders, "files")
    in_the_way = rewrite.in_the_way | later.intersection(rewrite.paths)
    if in_the_way and not force:
        raise errors.InTheWay(in_the_way)
    return rewrite


def _never_converted(git: Git, edits: dict[str, Edit]) -> dict[str, Raw]:
    """Find the clean files that were on disk exactly as git stores them.

    A checkout could give such a file other line endings, or replace an LFS pointer. The index
    tells: it has the size that each file had on disk when it was last clean.
    """
    files = {path: edit for path, edit in edits.items() if edit.old_mode.startswith("100")}
    if not files:
        return {}
    blobs = encode_list((edit.old_blob for edit in files.values()), "\n")
    sizes = git.run("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin=blobs)
    stored = {tuple(line.split()) for line in sizes.splitlines()}
    index = git.run("ls-files", "-z", "--stage", "--debug")
    found = {}
    for blob, name, size in re.findall(rb"(\w+) 0\t([^\0]+)\0[^\0]*?size: (\d+)", index):
        path = os.fsdecode(name)
        if (blob, size) in stored and path in files and files[path].old_blob == blob.decode():
            found[path] = Raw(files[path].old_blob, None)
    return found


def _retouched(git: Git, old: Snapshot, new: Snapshot) -> set[str]:
    """Find the files whose line endings or filtered parts changed, though git may see no change."""
    found = {path for path, raw in old.raw.items() if raw != new.raw.get(path)}
    return found | unfiltered(git, _no_longer_clean(old, new))


def _edited_later(git: Git, then: Snapshot, now: Snapshot) -> set[str]:
    both = then.raw.keys() & now.raw.keys()
    retouched = {path for path in both if then.raw[path].blob != now.raw[path].blob}
    return retouched.union(_no_longer_clean(then, now), tree_edits(git, then.tree, now.tree))


def _no_longer_clean(old: Snapshot, new: Snapshot) -> set[str]:
    """Find the files that became dirty. If HEAD moved, that is no sign of a write: return none."""
    return new.raw.keys() - old.raw.keys() if old.head == new.head else set()
