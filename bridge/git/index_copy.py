"""Prepare the copy of an index that a snapshot works on, and read what its listing shows.

A `listing` is the output of `git ls-files -v --stage -z`.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress

from bridge.git.command import Git, decode_list, encode_list
from bridge.git.locate import git_folder, is_folder, occupant, parents_of


def copy_index(git: Git, copy: str) -> None:
    index = os.path.join(git_folder(git.root), "index")
    with suppress(FileNotFoundError), open(index, "rb") as source:
        with open(copy, "wb") as target:
            shutil.copyfileobj(source, target)
        # Git rereads the files that are as new as the index, so the copy must not be newer.
        written = os.fstat(source.fileno()).st_mtime_ns
        os.utime(copy, ns=(written, written))


def update(git: Git, index: str, paths: list[str], *options: str) -> None:
    if paths:
        args = ("update-index", *options, "-z", "--stdin")
        git.run(*args, stdin=encode_list(paths), GIT_INDEX_FILE=index)


def reveal(git: Git, index: str, listing: bytes) -> None:
    """Make git look at the files that are marked `assume-unchanged` or `skip-worktree`."""
    marked = re.findall(rb"\0([a-zS]) [^\t]*\t([^\0]+)", b"\0" + listing)
    assumed = [os.fsdecode(path) for tag, path in marked if tag.islower()]
    skipped = [os.fsdecode(path) for tag, path in marked if tag in b"Ss"]
    if os.path.exists(os.path.join(git_folder(git.root), "info", "sparse-checkout")):
        # What a sparse checkout leaves out is not deleted.
        skipped = [path for path in skipped if os.path.lexists(os.path.join(git.root, path))]
    update(git, index, assumed, "--no-assume-unchanged")
    update(git, index, skipped, "--no-skip-worktree")


def respell(git: Git, index: str, listing: bytes) -> None:
    """Give the index each name as it is on disk. Git misses a rename that changes only case."""
    fields = (line[2:].partition("\t") for line in decode_list(listing))
    entries = {path: entry for entry, _, path in fields}
    by_folder: dict[str, list[str]] = {}
    for path in entries:
        by_folder.setdefault(path.rpartition("/")[0], []).append(path)
    removed, added = [], []
    for folder, paths in by_folder.items():
        names: set[str] = set()
        if not folder or occupant(git.root, folder) == folder:
            with suppress(OSError):
                names.update(os.listdir(os.path.join(git.root, folder)))
        for path in (path for path in paths if path.rpartition("/")[2] not in names):
            spelled = occupant(git.root, path) or path
            if spelled not in entries and spelled.count("/") == path.count("/"):
                removed.append(f"0 {entries[path].split()[1]}\t{path}")
                added.append(f"{entries[path]}\t{spelled}")
    if added:
        lines = encode_list(removed + added)
        git.run("update-index", "-z", "--index-info", stdin=lines, GIT_INDEX_FILE=index)


def private_folders(root: str, listing: bytes, untracked: list[str]) -> dict[str, int]:
    """Find the closed folders above the index's files and the untracked ones."""
    folders = set(map(os.fsdecode, set(re.findall(rb"\t([^\0]*)/", listing))))
    found = {}
    for path in folders | parents_of([*folders, *untracked]):
        with suppress(FileNotFoundError, NotADirectoryError):  # as in a sparse checkout
            mode = os.lstat(os.path.join(root, path)).st_mode
            if stat.S_ISDIR(mode) and mode & 0o055 != 0o055:
                found[path] = stat.S_IMODE(mode)
    return found


def filled_submodules(root: str, listing: bytes) -> Iterator[str]:
    """Yield the submodules that have files, but are not checked out. Git never looks into them."""
    for path in map(os.fsdecode, re.findall(rb"\0. 160000 [^\t]*\t([^\0]+)", b"\0" + listing)):
        names = os.listdir(full) if is_folder(full := os.path.join(root, path)) else []
        if names and ".git" not in names:
            yield path
