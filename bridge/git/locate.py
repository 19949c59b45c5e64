"""Find a repository and its files, without running git."""

import os
from collections.abc import Container, Mapping
from pathlib import Path
from typing import NamedTuple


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


def follow(pointer: str) -> str | None:
    """Return the path in one of git's one-line pointer files, or None if the file is missing."""
    if not os.path.isfile(pointer):
        return None
    with open(pointer, "rb") as file:
        path = os.fsdecode(file.read()).removeprefix("gitdir: ").rstrip("\r\n")
    return os.path.realpath(os.path.join(os.path.dirname(pointer), path))


def is_under(path: str, others: Container[str]) -> bool:
    """True if the path is one of the others, or lies inside one of them."""
    return path in others or any(str(folder) in others for folder in Path(path).parents[:-1])


def is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def occupant(root: str, path: str) -> str | None:
    """Return the path if it exists, or the file or link that stands in place of a parent folder."""
    for step in [*map(str, reversed(Path(path).parents[:-1])), path]:
        full = os.path.join(root, step)
        if not is_folder(full):
            return step if os.path.lexists(full) else None
    return path


def has_file(root: str, path: str) -> bool:
    """True if the path is a file or a link, and none of its parent folders is a link."""
    return occupant(root, path) == path and not is_folder(os.path.join(root, path))
