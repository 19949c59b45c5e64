"""Find and delete the snapshots, objects and saved files that are no longer needed."""

import math
import os
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from bridge.git.command import Git, encode_list
from bridge.git.errors import Gone
from bridge.git.journal import exclusive
from bridge.git.locate import Site, find_root, is_folder
from bridge.git.snapshot_store import entries, load, read, remove_tree
from bridge.git.undo_merge import LastMerge
from bridge.git.worktree_links import read_record

GRACE_S = 3600
"""A file newer than this is kept, because a running command may be using it."""


class Leftover(NamedTuple):
    path: str
    problem: str
    """`unused`, `missing` (its folder is gone) or `unknown` (a folder with no record)."""


def leftovers(store: str, folder: str, wanted: Collection[str]) -> list[Leftover]:
    """List the worktrees in the folder that have a problem. `wanted` names those in use."""
    recorded = set(_records(store, "worktrees"))
    present = {name for name in entries(folder) if is_folder(os.path.join(folder, name))}
    found = []
    for name in sorted(recorded | present | set(wanted)):
        path = os.path.join(folder, name)
        if name not in present:
            found.append(Leftover(path, "missing"))
        elif name not in recorded:
            found.append(Leftover(path, "unknown"))
        elif name not in wanted:
            found.append(Leftover(path, "unused"))
    return found


class Age(NamedTuple):
    """How old a file must be for `prune` to delete it."""

    saved_before: float = 0
    """The time limit for saved files, and for the records that let a merge be undone."""
    settled_at: float = 0
    """The end of the last turn whose snapshots have expired. An older snapshot needs no grace."""
    grace_s: float = GRACE_S


class Garbage(NamedTuple):
    kind: str
    path: str
    bytes: int


class Found(NamedTuple):
    garbage: list[Garbage]
    snapshots: set[str]
    """The names of the deleted snapshots."""


def prune(
    site: Site,
    keep: Iterable[str],
    age: Age,
    removed_worktrees: Collection[str] = (),
    dry_run: bool = False,
) -> Found:
    """Delete old saved files, and the snapshots that no record and none of `keep` names.

    Unmerged work is never deleted. A dry run takes the `removed_worktrees` as already gone.
    """
    store, recent = os.path.realpath(site.store), time.time() - age.grace_s
    with exclusive(store, time.monotonic() + site.timeout_s):
        folders = {
            "saved": _older(store, "saved", age.saved_before),
            "merge": _older(store, "merges", age.saved_before),
            "scratch": _older(store, "scratch", recent),
        }
        # A command with a scratch folder may be about to name the objects that it has written.
        working = set(_older(store, "scratch", math.inf)).difference(folders["scratch"])
        before = max(recent, min([age.settled_at, *map(_modified, working)]))
        wanted = {*keep, *_named_by_records(store, folders["merge"], removed_worktrees)}
        old = {os.path.basename(path): path for path in _older(store, "snapshots", before)}
        names = old.keys() - wanted
        unused = [*map(old.__getitem__, names), *_unused_objects(site, names, before)]
        garbage = [
            Garbage(kind, path, size_of(path)) for kind, paths in folders.items() for path in paths
        ]
        if unused:
            garbage.append(Garbage("snapshots", f"{store}/objects", sum(map(size_of, unused))))
        if not dry_run:
            for path in chain(*folders.values()):
                _delete(path)
            for path in unused:
                if _modified(path) < before:  # a snapshot that uses a file again touches it
                    _delete(path)
    return Found(garbage, names)


def size_of(path: str) -> int:
    """Add up the bytes of a file or a folder. What has gone or can't be read counts as none."""
    with suppress(OSError):
        if is_folder(path):
            return sum(size_of(os.path.join(path, name)) for name in os.listdir(path))
        return os.lstat(path).st_size
    return 0


def _named_by_records(
    store: str, merges: Collection[str], worktrees: Collection[str]
) -> Iterator[str]:
    """Yield the snapshots that records name, except those of these merges and worktrees."""
    for name in set(_records(store, "worktrees")).difference(map(os.path.basename, worktrees)):
        yield from read_record(store, name).snapshots()
    for name in _records(store, "merges"):
        if (path := os.path.join(store, "merges", name)) not in merges:
            merge = LastMerge(*read(path))
            yield from (merge.before, merge.after)


def _unused_objects(site: Site, deleted: set[str], before: float) -> list[str]:
    if find_root(site.folder) is None:
        return []
    git, trees, used = Git(site), set[str](), set[str]()
    for name in set(_names(git.store, "snapshots")) - deleted:
        with suppress(Gone):
            snapshot = load(git.store, name)
            trees.add(snapshot.tree)
            used.update(raw.blob for raw in snapshot.raw.values())
    options = ("--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing")
    reached = git.run("rev-list", *options, "--stdin", stdin=encode_list(trees, "\n"))
    used.update(reached.decode().split())
    return [
        path
        for fan in _names(git.store, "objects")
        for path in _older(git.store, f"objects/{fan}", before)
        if fan + os.path.basename(path) not in used
    ]


def _names(store: str, folder: str) -> list[str]:
    return entries(os.path.join(store, folder))


def _records(store: str, folder: str) -> list[str]:
    """List a folder's records, without the drafts of writes that were killed."""
    return [name for name in _names(store, folder) if not name.startswith(".")]


def _older(store: str, folder: str, moment: float) -> list[str]:
    paths = (os.path.join(store, folder, name) for name in _names(store, folder))
    return [path for path in paths if _modified(path) < moment]


def _modified(path: str) -> float:
    try:
        return os.lstat(path).st_mtime
    except FileNotFoundError:  # its maker has just finished with it
        return math.inf


def _delete(path: str) -> None:
    if is_folder(path):
        remove_tree(path)
    else:
        with suppress(FileNotFoundError):
            os.unlink(path)
