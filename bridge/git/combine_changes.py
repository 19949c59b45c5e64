"""Combine the changes of two launches of a turn, without the edits made between them."""

from bridge.git.changes import compare, tree_edits, without
from bridge.git.command import Git
from bridge.git.locate import Site
from bridge.git.snapshot_store import Snapshot, load, save


def combine(site: Site, first: tuple[str, str], second: tuple[str, str]) -> tuple[str, str]:
    """Combine two pairs of before and after snapshots into one pair.

    A file that the first launch changed starts as that launch found it. Every other file starts as
    the second launch found it.
    """
    if first[0] == first[1]:
        return second
    if first[1] == second[0]:
        return first[0], second[1]
    git = Git(site)
    start, pause, restart, end = (load(git.store, name) for name in (*first, *second))
    early, late = compare(git, start, pause).edits.keys(), compare(git, restart, end).edits.keys()
    before = _with_files_of(git, restart, start, set(early))._replace(head=start.head)
    after = _with_files_of(git, end, pause, early - late)
    return save(git, before), save(git, after)


def _with_files_of(git: Git, base: Snapshot, other: Snapshot, paths: set[str]) -> Snapshot:
    edits = tree_edits(git, other.tree, base.tree)
    tree = without(git, base.tree, {path: edit for path, edit in edits.items() if path in paths})
    raw = {path: one for path, one in base.raw.items() if path not in paths}
    raw |= {path: one for path, one in other.raw.items() if path in paths}
    return base._replace(tree=tree, raw=raw)
