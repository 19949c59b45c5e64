"""Decide which of the changes between a turn's two snapshots are the turn's own."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from bridge.git.caches import AS_IGNORED, is_cache_name, is_named_by_chance
from bridge.git.changes import Edit, compare, tree_edits
from bridge.git.command import Git, decode_list
from bridge.git.locate import Site, file_mark, has_file, is_under, occupant, parents_of
from bridge.git.snapshot_store import Attribution, Snapshot, load, save
from bridge.git.snapshots import store_snapshot, take

_CLOCK_TICK_S = 0.02
"""A file's time comes from a coarse clock, which may lag this much."""


class Activity(NamedTuple):
    """What is known of a launch, apart from its snapshots."""

    started_at: float
    written: Mapping[str, bool] = {}
    """The absolute path of each file that its file tools wrote, and whether they created it."""
    ran_commands: bool = True
    """True if it may have used a tool that can write any file."""
    tidied: bool = False
    """True if it ran a git command that discards changes."""
    has_hooks: bool = False
    last_seen: float | None = None
    """Its last sign of life, if the second snapshot was taken at some later time."""


def attribute(site: Site, before: str, after: str, activity: Activity) -> str:
    """Return the id of the second snapshot with its `attribution` filled in."""
    git = Git(site)
    old, new = load(git.store, before), load(git.store, after)
    if hidden := _written_and_now_ignored(git, old, new, activity.started_at):
        new = load(git.store, store_snapshot(git, take(git, also=hidden)))
    edits, skipped, _ = compare(git, old, new)
    retouched = {path for path, _ in old.raw.items() ^ new.raw.items()}
    written = _within(git, activity.written)
    unexplained = set() if activity.ran_commands else {*edits, *skipped, *retouched} - {*written}
    others = set() if activity.has_hooks else unexplained
    doubtful = (unexplained - others) & edits.keys()
    own = {path: edit for path, edit in edits.items() if path not in others}
    doubtful |= _moved_in(git, old, own, activity.started_at)
    if activity.last_seen is not None:
        doubtful |= {path for path in own if _changed_at(git.root, path) > activity.last_seen}
    ignored = {*old.ignored, *new.ignored}
    unseen = {path for path in written if path not in edits and is_under(path, ignored)}
    made = {path: file_mark(os.path.join(git.root, path)) for path in unseen if written[path]}
    unrecorded = unseen - made.keys()
    if activity.ran_commands:
        unrecorded |= _changed_ignored_files(git, old, activity.started_at)
    still_there = {path: mark for path, mark in made.items() if mark}
    found = Attribution(sorted(others), sorted(doubtful), sorted(unrecorded), still_there)
    return save(git, new._replace(attribution=found))


def made_ignored(site: Site, activity: Activity) -> list[str]:
    """Return the ignored files that the launch's file tools made. This needs no snapshot."""
    git = Git(site)
    made = [path for path, is_new in _within(git, activity.written).items() if is_new]
    if not made:
        return []
    return decode_list(git.run("ls-files", "-z", "--others", *AS_IGNORED, "--", *made))


def _within(git: Git, written: Mapping[str, bool]) -> dict[str, bool]:
    """Return the files that lie in the working tree, by their paths in it."""
    found = {}
    for file, is_new in written.items():
        real = Path(os.path.realpath(file))
        if real.is_relative_to(git.root):
            path = str(real.relative_to(git.root))
            if not is_under(path, git.own):
                found[occupant(git.root, path) or path] = is_new
    return found


def _written_and_now_ignored(
    git: Git, old: Snapshot, new: Snapshot, started_at: float
) -> list[str]:
    """Find the files that the first snapshot has, and that the turn both wrote and made ignored."""
    ignored = set(new.ignored)
    return [
        path
        for path, edit in tree_edits(git, old.tree, new.tree).items()
        if not edit.exists and is_under(path, ignored) and has_file(git.root, path)
        if _changed_at(git.root, path) > started_at
    ]


def _moved_in(git: Git, old: Snapshot, edits: Mapping[str, Edit], started_at: float) -> set[str]:
    """Find the files that are older than the turn, but whose content the first snapshot lacks.

    Such a file was moved from an ignored folder or from outside, so it may be the only copy.
    """
    older = {
        path: edit.new_blob
        for path, edit in edits.items()
        if has_file(git.root, path)
        and os.lstat(os.path.join(git.root, path)).st_mtime < started_at - _CLOCK_TICK_S
    }
    if not older:
        return set()
    known = set(decode_list(git.run("ls-tree", "-r", "-z", "--object-only", old.tree)))
    return {path for path, blob in older.items() if blob not in known}


def _changed_at(root: str, path: str) -> float:
    """Return when a file last changed. For a deleted file, its nearest folder tells."""
    full = Path(root, path)
    return next(os.lstat(one).st_ctime for one in (full, *full.parents) if os.path.lexists(one))


def _changed_ignored_files(git: Git, old: Snapshot, started_at: float) -> set[str]:
    """Find the ignored files and folders that are gone, and the ignored files that were written.

    This goes by the time of the last change of status, since `mv` and `cp -p` set an old time.
    """
    paths = (path for path in old.ignored if not (_has_cache_name(path) or path.endswith(".log")))
    changed = {
        path
        for path in paths
        if not os.path.lexists(full := os.path.join(git.root, path))
        or (has_file(git.root, path) and os.lstat(full).st_ctime > started_at)
    }
    named = filter(_has_cache_name, parents_of(changed))
    caches = {folder for folder in named if not is_named_by_chance(git, folder)}
    return {path for path in changed if not is_under(path, caches)}


def _has_cache_name(path: str) -> bool:
    return is_cache_name(os.path.basename(path))
