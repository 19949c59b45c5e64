"""Combine the changes of two launches of a turn, without the edits made between them."""

from bridge.git.changes import compare, tree_edits, without
from bridge.git.command import Git
from bridge.git.locate import Site
from bridge.git.snapshot_store import Attribution, Snapshot, load
from bridge.git.snapshots import store_snapshot


def combine(site: Site, first: tuple[str, str], second: tuple[str, str]) -> tuple[str, str]:
    """Combine two pairs of before and after snapshots into one pair.

    A file that the first launch changed starts as that launch found it. Every other file starts as
    the second launch found it.
    """
    if first[0] == first[1]:
        return second
    git = Git(site)
    start, pause, restart, end = (load(git.store, name) for name in (*first, *second))
    one, two = pause.attribution, end.attribution
    early = compare(git, start, pause).edits.keys() - one.others
    late = compare(git, restart, end).edits.keys() - two.others
    between = early & late & tree_edits(git, pause.tree, restart.tree).keys()
    attribution = Attribution(
        others=sorted(set(two.others) - early),
        doubtful=sorted({*one.doubtful, *two.doubtful, *between}),
        unrecorded=sorted({*one.unrecorded, *two.unrecorded} - one.made_ignored.keys()),
        made_ignored={**one.made_ignored, **two.made_ignored},
    )
    # What the first launch did to a large file or another repository must stay visible.
    marks = {path: start.skipped.get(path) for path in compare(git, start, pause).skipped}
    skipped = dict(restart.skipped) | {
        path: marks[path] for path in marks if path not in one.others
    }
    before = _with_files_of(git, restart, start, early)._replace(
        head=start.head,
        skipped={path: mark for path, mark in skipped.items() if mark},
        private_folders={**start.private_folders, **restart.private_folders},
    )
    after = _with_files_of(git, end, pause, early - late)._replace(attribution=attribution)
    return store_snapshot(git, before), store_snapshot(git, after)


def _with_files_of(git: Git, base: Snapshot, other: Snapshot, paths: set[str]) -> Snapshot:
    edits = tree_edits(git, other.tree, base.tree)
    tree = without(git, base.tree, {path: edit for path, edit in edits.items() if path in paths})
    raw = {path: one for path, one in base.raw.items() if path not in paths}
    raw |= {path: one for path, one in other.raw.items() if path in paths}
    return base._replace(tree=tree, raw=raw)
