"""Undo the changes between two snapshots."""

import os
from typing import NamedTuple

from bridge.git.changes import compare, tree_edits
from bridge.git.clean_filters import still_as_before, unfiltered
from bridge.git.command import Git
from bridge.git.errors import InTheWay, printable
from bridge.git.journal import apply_plan, exclusive
from bridge.git.locate import Site, is_under
from bridge.git.snapshot_store import Snapshot, load, new_place
from bridge.git.snapshots import take
from bridge.git.stage_files import drop_emptied_folders, plan, prepare, toward


class Undone(NamedTuple):
    paths: list[str]
    """The files that were restored or removed. Empty if nothing needed undoing."""
    saved: str | None
    """The folder that holds what was overwritten or deleted, if anything was."""
    skipped: list[str]
    """What changed too and stays changed, since its content was not recorded."""


def undo(site: Site, before: str, after: str, force: bool = False) -> Undone:
    """Restore the earlier files. A later edit to one of them is refused, unless `force` is set."""
    git = Git(site)
    with exclusive(git.store, git.deadline):
        old, new, now = load(git.store, before), load(git.store, after), take(git)
        difference = compare(git, old, new)
        later = _edited_later(git, new, now)
        unseen = {*difference.left_out, *old.skipped, *new.skipped, *git.own}
        retouched = {path for path in _retouched(git, old, new) if not is_under(path, unseen)}
        paths = difference.edits.keys() | (retouched - later)
        earlier = old.raw | still_as_before(git, old, difference.edits)
        rewrite = prepare(toward(git, now, old.tree), paths, earlier, "files")
        in_the_way = rewrite.in_the_way | later.intersection(rewrite.paths)
        if in_the_way and not force:
            raise InTheWay(in_the_way)
        saved = new_place(git.store, "saved", "undo")
        renames = plan([rewrite], saved)
        apply_plan(git.store, renames)
        drop_emptied_folders(rewrite)
    return Undone(
        [printable(path) for path in rewrite.paths],
        os.path.join(saved, "files") if renames.removals else None,
        [printable(path) for path in difference.skipped],
    )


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
