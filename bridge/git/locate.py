"""Where a repository and its files are. Nothing here runs a program."""

import os
from collections.abc import Container, Mapping
from pathlib import Path
from typing import NamedTuple


class Site(NamedTuple):
    """A folder to work in, and the caller's terms. Nothing stored depends on where it is."""

    folder: str
    store: str
    env: Mapping[str, str]
    own: tuple[str, ...] = ()
    """The bridge's own paths, absolute or relative to `folder`. They are left out."""
    timeout_s: float = 60
    """For one call, with all the git processes that it runs."""


def find_root(folder: str) -> str | None:
    """The top of the working tree that holds the folder, or None outside a repository."""
    real = os.path.realpath(folder)
    for above in [real, *map(str, Path(real).parents)]:
        dot_git = os.path.join(above, ".git")
        if os.path.isfile(dot_git) or os.path.lexists(os.path.join(dot_git, "HEAD")):
            return above
    return None


def git_folder(root: str) -> str:
    """Where this working tree has its index and its HEAD."""
    dot_git = os.path.join(root, ".git")
    return follow(dot_git) or dot_git


def common_folder(root: str) -> str:
    """Where the working trees of a repository share their objects and branches."""
    own = git_folder(root)
    return follow(os.path.join(own, "commondir")) or own


def follow(pointer: str) -> str | None:
    """The path in one of git's one-line files, or None if there is no such file."""
    if not os.path.isfile(pointer):
        return None
    with open(pointer, "rb") as file:
        path = os.fsdecode(file.read()).removeprefix("gitdir: ").rstrip("\r\n")
    return os.path.realpath(os.path.join(os.path.dirname(pointer), path))


def is_under(path: str, others: Container[str]) -> bool:
    """Whether it is one of the others, or inside one."""
    return path in others or any(str(folder) in others for folder in Path(path).parents[:-1])


def is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def occupant(root: str, path: str) -> str | None:
    """What holds the place: the path itself, or a file or link where a folder of it would be."""
    for step in [*map(str, reversed(Path(path).parents[:-1])), path]:
        full = os.path.join(root, step)
        if not is_folder(full):
            return step if os.path.lexists(full) else None
    return path


def has_file(root: str, path: str) -> bool:
    """Whether a file or a link is there, reached through no link."""
    return occupant(root, path) == path and not is_folder(os.path.join(root, path))
