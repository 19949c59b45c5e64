"""Find a repository and its files, without running git."""

import os
import time
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from bridge.git.own_paths import Reports

_COARSEST_TICK_S = 2
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


class Site(NamedTuple):
    """A folder to run git in, with the store and the environment to use.

    Nothing stored depends on the folder's path, so a project can be moved.
    """

    folder: str
    store: str
    env: Mapping[str, str]
    own: tuple[str, ...] = ()
    """The bridge's own paths, absolute or relative to `folder`. Snapshots leave them out."""
    timeout_s: float = 60
    """The time limit of one operation, including all the git processes that it runs."""
    reports: Reports | None = None
    included: tuple[str, ...] = ()
    """A worktree's copies of ignored files, from its top. They are left out like `own`."""


def find_root(folder: str) -> str | None:
    """Return the top of the working tree that holds the folder, or None outside a repository."""
    real = os.path.realpath(folder)
    for above in [real, *map(str, Path(real).parents)]:
        dot_git = os.path.join(above, ".git")
        if os.path.isfile(dot_git) or os.path.lexists(os.path.join(dot_git, "HEAD")):
            return above
    return None


def git_folder(root: str) -> str:
    """Return the folder that holds this working tree's index and HEAD."""
    dot_git = os.path.join(root, ".git")
    return follow(dot_git) or dot_git


def common_folder(root: str) -> str:
    """Return the folder of objects and branches that all the repository's worktrees share."""
    own = git_folder(root)
    return follow(os.path.join(own, "commondir")) or own


def unfinished_operation(root: str) -> str | None:
    """Name the rebase, merge or similar operation that the working tree is in, if any."""
    folder = git_folder(root)
    found = (name for file, name in _OPERATIONS.items() if os.path.exists(f"{folder}/{file}"))
    return next(found, None)


def follow(pointer: str) -> str | None:
    """Return the path in one of git's one-line pointer files, or None if the file is missing."""
    if not os.path.isfile(pointer):
        return None
    with open(pointer, "rb") as file:
        path = os.fsdecode(file.read()).removeprefix("gitdir: ").rstrip("\r\n")
    return os.path.realpath(os.path.join(os.path.dirname(pointer), path))


def is_under(path: str, others: Container[str]) -> bool:
    """True if the path is one of the others, or lies inside one of them."""
    return path in others or any(folder in others for folder in _folders_above(path))


def is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def parents_of(paths: Iterable[str]) -> set[str]:
    """Return every folder above the relative paths, except the top."""
    return {folder for path in paths for folder in _folders_above(path)}


def _folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def occupant(root: str, path: str) -> str | None:
    """Return the path if it exists, or the file or link that stands in place of a parent folder.

    The result is spelled as it is on disk, which differs where the file system ignores case.
    """
    found = ""
    for name in path.split("/"):
        folder = os.path.join(root, found)
        if not os.path.lexists(os.path.join(folder, name)):
            return None
        found = os.path.join(found, _spelled_on_disk(folder, name))
        if not is_folder(os.path.join(root, found)):
            break
    return found


def has_file(root: str, path: str) -> bool:
    """True if the path is a file or a link, and none of its parent folders is a link."""
    return occupant(root, path) == path and not is_folder(os.path.join(root, path))


def file_mark(path: str) -> str | None:
    """Return the file's size and time, which an edit changes but a rename or `cp -a` keeps."""
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return f"{found.st_size} {found.st_mtime_ns}"


def ignores_case(root: str) -> bool:
    """True if the working tree is on a file system that ignores letter case, as a Mac's does."""
    return os.path.lexists(os.path.join(root, ".GIT"))


def folded(name: str) -> str:
    """Return the form that all the spellings of a name share on such a file system."""
    return unicodedata.normalize("NFC", name).casefold()


def _spelled_on_disk(folder: str, name: str) -> str:
    other_case = name.swapcase()
    if other_case == name or not os.path.lexists(os.path.join(folder, other_case)):
        return name
    changed = os.stat(folder).st_ctime
    # A folder that changed just now may change again within one tick of the file system's clock.
    read = _names_in if changed < time.time() - _COARSEST_TICK_S else _names_in.__wrapped__
    spellings = read(folder, changed).get(folded(name), [name])
    return name if unicodedata.normalize("NFC", name) in spellings else spellings[0]


@lru_cache(maxsize=64)
def _names_in(folder: str, changed: float) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder):
        names.setdefault(folded(name), []).append(unicodedata.normalize("NFC", name))
    return names
