"""Find and delete the snapshots, objects and saved files that are no longer needed."""

import os
import shutil
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from bridge.git.command import Git, encode_list
from bridge.git.errors import Gone
from bridge.git.journal import exclusive
from bridge.git.locate import Site, is_folder
from bridge.git.snapshot_store import entries, load, read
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


def prune(
    site: Site, keep: Iterable[str], saved_before: float = 0, grace_s: float = GRACE_S
) -> int:
    """Delete the snapshots that no record and none of `keep` names. Return the bytes freed.

    Saved files, and the records that let a merge be undone, are deleted only if they are older than
    `saved_before`. Unmerged work is never deleted.
    """
    git = Git(site)
    store, recent = git.store, time.time() - grace_s
    with exclusive(store, git.deadline):
        _drop(store, "merges", _names(store, "merges"), saved_before)
        wanted = set(keep)
        for name in _records(store, "worktrees"):
            wanted |= read_record(store, name).snapshots()
        for name in _records(store, "merges"):
            merge = LastMerge(*read(os.path.join(store, "merges", name)))
            wanted |= {merge.before, merge.after}
        unwanted = [name for name in _names(store, "snapshots") if name not in wanted]
        freed = _drop(store, "snapshots", unwanted, recent)
        used = _used_objects(git)
        for fan in _names(store, "objects"):
            unused = [name for name in _names(store, f"objects/{fan}") if fan + name not in used]
            freed += _drop(store, f"objects/{fan}", unused, recent)
        freed += _drop(store, "scratch", _names(store, "scratch"), recent)
        return freed + _drop(store, "saved", _names(store, "saved"), saved_before)


def _used_objects(git: Git) -> set[str]:
    trees: set[str] = set()
    blobs: set[str] = set()
    for name in _names(git.store, "snapshots"):
        with suppress(Gone):
            snapshot = load(git.store, name)
            trees.add(snapshot.tree)
            blobs.update(raw.blob for raw in snapshot.raw.values())
    options = ("--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing")
    reached = git.run("rev-list", *options, "--stdin", stdin=encode_list(trees, "\n"))
    return blobs.union(reached.decode().split())


def _names(store: str, folder: str) -> list[str]:
    return entries(os.path.join(store, folder))


def _records(store: str, folder: str) -> list[str]:
    """List a folder's records, without the drafts of writes that were killed."""
    return [name for name in _names(store, folder) if not name.startswith(".")]


def _drop(store: str, folder: str, names: list[str], before: float) -> int:
    freed = 0
    for name in names:
        path = os.path.join(store, folder, name)
        with suppress(FileNotFoundError):  # its maker has just finished with it
            if os.lstat(path).st_mtime < before:
                freed += _size(path)
                if is_folder(path):
                    shutil.rmtree(path, ignore_errors=True)
                else:
                    os.unlink(path)
    return freed


def _size(path: str) -> int:
    if is_folder(path):
        return sum(_size(os.path.join(path, name)) for name in os.listdir(path))
    return os.lstat(path).st_size
