"""Decide whether a file that is about to be replaced is the only copy of its content."""

import filecmp
import os
from collections.abc import Collection

from bridge.git import lfs
from bridge.git.changes import tree_edits
from bridge.git.command import encode_list, filters_of, quoted
from bridge.git.locate import has_file, is_under
from bridge.git.snapshot_store import scratch
from bridge.git.stage_files import Rewrite, is_text, write_files


def with_other_copy(
    rewrite: Rewrite, paths: Collection[str], trees: Collection[str], merging: bool
) -> set[str]:
    """Return the paths whose content survives the rewrite. When in doubt, a path is left out.

    Content survives if git can check it out from one of the trees. With `merging`, it also does
    if each of its lines is in one of the trees or in the file that replaces it.
    """
    git, now, _, edits = rewrite.side
    unrecorded = {*now.ignored, *now.skipped}
    files = {
        path
        for path in paths
        if path in edits and edits[path].existed and has_file(git.root, path)
        if not is_under(path, unrecorded)
    }
    if not files:
        return set()
    in_git = {path for tree in trees for path in files - tree_edits(git, tree, now.tree).keys()}
    filters = filters_of(git, files)
    # LFS stores every byte of a file. Any other filter may hide a part of it from git.
    in_lfs = {path for path, name in filters.items() if name == lfs.FILTER}
    copied = _as_recorded(rewrite, in_git - (filters.keys() - in_lfs))
    unsure = (files if merging else in_git) - copied - in_lfs
    if not unsure:
        return copied
    with scratch(git.store) as folder:
        others = [os.path.join(folder, str(number)) for number in range(len(trees))]
        for tree, other in zip(trees, others, strict=True):
            write_files(git, tree, unsure, {}, other)
        for path in unsure:
            file = os.path.join(git.root, path)
            versions = [os.path.join(root, path) for root in others if _is_regular(root, path)]
            if merging and _is_regular(rewrite.staged, path):
                versions.append(os.path.join(rewrite.staged, path))
            if _is_regular(git.root, path) and _is_contained(file, versions, by_line=merging):
                copied.add(path)
    return copied


def _as_recorded(rewrite: Rewrite, paths: set[str]) -> set[str]:
    """Return the paths whose content on disk is what the snapshot recorded.

    A snapshot misses an edit that keeps the file's size and times, so this reads each file.
    """
    git, _, _, edits = rewrite.side
    files = [path for path in paths if _is_regular(git.root, path)]
    names = encode_list(map(quoted, files), "\n")
    blobs = git.run("hash-object", "--stdin-paths", stdin=names).decode().split() if files else []
    pairs = zip(files, blobs, strict=True)
    return paths - {path for path, blob in pairs if blob != edits[path].old_blob}


def _is_regular(root: str, path: str) -> bool:
    return has_file(root, path) and not os.path.islink(os.path.join(root, path))


def _is_contained(file: str, versions: list[str], by_line: bool) -> bool:
    filecmp.clear_cache()
    if any(filecmp.cmp(file, version, shallow=False) for version in versions):
        return True
    return by_line and is_text(file) and _lines([file]) <= _lines(list(filter(is_text, versions)))


def _lines(files: list[str]) -> set[bytes]:
    found: set[bytes] = set()
    for path in files:
        with open(path, "rb") as file:
            found.update(line.rstrip(b"\r\n") for line in file)
    return found
