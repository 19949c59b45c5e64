"""Tell a worker's work from the other differences between a worktree and its base.

Two kinds of difference are not work: what `worktree_setup` wrote, and the user's own changes that
the worker threw away, as `git checkout -- . && git clean -fd` does.
"""

import os
from collections import Counter
from typing import NamedTuple

from bridge.git.changes import Edit, renames, tree_edits, with_edits
from bridge.git.command import LINK, Git
from bridge.git.open_worktree import Opened
from bridge.git.snapshot_store import Snapshot, load
from bridge.git.snapshots import MAX_FILE_BYTES, recordable
from bridge.git.three_way import apply_cleanly


class Work(NamedTuple):
    now: Snapshot
    """The worktree as it is."""
    work: Snapshot
    """The base with the worker's work, and nothing else."""
    prepared: str
    """The tree of the base with the set-up's output."""
    discarded: list[str]
    """The files in which the worker threw away the user's changes. `work` still has those."""
    on_disk: Snapshot
    """The worktree as a check sees it. Unlike `now`, this never records a large new file."""


def find_work(worktree: Opened, with_large_files: bool = False) -> Work:
    git, base = worktree.git, worktree.base.tree
    now = on_disk = worktree.take()
    prepared = worktree.prepared()
    skipped = {
        path: mark for path, mark in now.skipped.items() if prepared.skipped.get(path) != mark
    }
    if with_large_files and (large := recordable(git.root, skipped)):
        now = worktree.take(also=large)
        skipped = {path: mark for path, mark in skipped.items() if path not in large}
    set_up = with_edits(git, prepared.tree, _links_to_the_project(worktree, now))
    tree, _ = apply_cleanly(git, now.tree, set_up, base)
    restored = _discarded(worktree, tree)
    tree = with_edits(git, tree, restored)
    altered = tree_edits(git, now.tree, tree)
    raw = {path: one for path, one in now.raw.items() if path not in altered}
    work = now._replace(tree=tree, raw=raw, skipped=skipped)
    return Work(now, work, set_up, sorted(restored), on_disk)


def rewritten_after_tidying(worktree: Opened, work: str) -> dict[str, Edit]:
    """Find the files in which the worker discarded the user's lines, and then wrote in their place.

    Its version comes from the starting commit, so the edits take the base back to that commit.
    """
    if not worktree.record.tidied:
        return {}
    git, base, start = worktree.git, worktree.base.tree, worktree.start_tree()
    workers, users = tree_edits(git, base, work), tree_edits(git, start, worktree.users_tree())
    found = {}
    for path, edit in tree_edits(git, base, start).items():
        if path in workers and path in users and workers[path].existed and workers[path].exists:
            mine = users[path]
            added = _lines(git, mine.new_blob).keys() - _lines(git, mine.old_blob)
            added &= _lines(git, edit.old_blob).keys()
            if added and added.isdisjoint(_lines(git, workers[path].new_blob)):
                found[path] = edit
    return found


def _links_to_the_project(worktree: Opened, now: Snapshot) -> dict[str, Edit]:
    """Find the new links to the project's own copy of a path. Merged, each would link to itself."""
    return {
        path: edit
        for path, edit in tree_edits(worktree.git, worktree.base.tree, now.tree).items()
        if edit.new_mode == LINK
        and os.path.realpath(os.path.join(worktree.git.root, path))
        == os.path.realpath(os.path.join(worktree.project_root, path))
    }


def _discarded(worktree: Opened, tree: str) -> dict[str, Edit]:
    """Return the edits that put the user's discarded changes back into the worker's tree."""
    git, record, base = worktree.git, worktree.record, worktree.base.tree
    edits = tree_edits(git, base, tree)
    if not edits:
        return {}
    start = worktree.start_tree()
    protected = base if record.tidied else worktree.users_tree()
    repaired, conflicting = apply_cleanly(git, tree, start, protected, only=edits)
    restored = tree_edits(git, tree, repaired)
    for path, edit in edits.items():
        if path not in restored and (then := record.outdated.get(path, {}).get(edit.new_blob)):
            # This version has the user's earlier changes, so it lacks only their later ones.
            caught_up = tree
            if path in conflicting and not record.tidied:
                earlier = load(git.store, then).tree
                caught_up, _ = apply_cleanly(git, tree, earlier, protected, only=[path])
            restored[path] = tree_edits(git, tree, caught_up).get(path, edit.reversed())
    if not restored:
        return {}
    # A file or a passage that the worker moved was not discarded, and must not come back twice.
    for old, new in renames(git, base, tree).items():
        if new not in restored:
            restored.pop(old, None)
    originals = tree_edits(git, start, protected)
    return {
        path: edit
        for path, edit in restored.items()
        if path not in originals or not _repeats_lines(git, edit, originals[path])
    }


def _repeats_lines(git: Git, restoring: Edit, users: Edit) -> bool:
    """True if an edit would add one of the user's new lines to a file that still has that line."""
    if not (restoring.existed and restoring.exists and users.existed):
        return False
    if restoring.old_blob == users.old_blob:
        return False
    original, present, restored = (
        _lines(git, blob) for blob in (users.old_blob, restoring.old_blob, restoring.new_blob)
    )
    return any(restored[line] > present[line] for line in present.keys() - original)


def _lines(git: Git, blob: str) -> Counter[bytes]:
    """Count a blob's lines that are not blank. A large blob, or an absent file, has none."""
    *_, kind, size = git.run("cat-file", "--batch-check", stdin=f"{blob}\n".encode()).split()
    if kind != b"blob" or int(size) > MAX_FILE_BYTES:
        return Counter()
    return Counter(filter(bytes.strip, git.run("cat-file", "blob", blob).splitlines()))
