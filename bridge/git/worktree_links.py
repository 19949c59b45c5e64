"""A worktree's record, and the two pointer files that link it to its repository.

After `cp -a`, `git worktree repair` would follow the pointers to the original repository and
rewrite it. So this module writes them itself, from the project's present location.
"""

import json
import os
from typing import NamedTuple

from bridge.git.command import Git
from bridge.git.errors import GitError, Gone
from bridge.git.locate import common_folder, follow, git_folder
from bridge.git.snapshot_store import read, scratch
from bridge.util.atomic_write import write_whole


class Record(NamedTuple):
    entry: str
    """The name of the worktree's folder in `.git/worktrees`."""
    prefix: str
    """The project's folder within the worktree."""
    base: str
    """The snapshot that the worktree and the project last had in common."""
    markers: list[str]
    """The endings of the conflict markers that the worktree was last given."""


def record_path(store: str, path: str) -> str:
    return os.path.join(store, "worktrees", os.path.basename(os.path.normpath(path)))


def read_record(store: str, path: str) -> Record:
    try:
        return Record(*read(record_path(store, path)))
    except FileNotFoundError:
        raise Gone(f"there is no record of the worktree {path}") from None


def write_record(file: str, record: Record) -> None:
    write_whole(file, json.dumps(record).encode())


def register(git: Git, path: str, head: str | None) -> str:
    """Add an entry to `.git/worktrees` for `attach` to link, and return the entry's name."""
    start = head or git.line("commit-tree", "-m", "start", git.line("mktree"))
    with scratch(git.store) as folder:
        empty = os.path.join(folder, f"phanes-{os.path.basename(path)}")
        git.run("worktree", "add", "--quiet", "--no-checkout", "--detach", empty, start)
        entry = os.path.basename(git_folder(empty))
        if head:
            git.run_plain("-C", empty, "read-tree", head)
        else:
            # Git needs a commit to add a worktree. The repository lacks ours, so it can't stay.
            unborn = f"{entry}-{os.urandom(3).hex()}"
            git.run("-C", empty, "symbolic-ref", "HEAD", f"refs/heads/{unborn}")
    return entry


def entry_folder(git: Git, record: Record) -> str:
    return os.path.realpath(os.path.join(common_folder(git.root), "worktrees", record.entry))


def belongs_elsewhere(entry: str, path: str) -> bool:
    """True if another worktree uses the entry, as when a project is copied in its repository."""
    other = follow(os.path.join(entry, "gitdir"))
    return other is not None and os.path.dirname(other) != path and follow(other) == entry


def attach(git: Git, path: str) -> Record:
    """Link the worktree to the project's repository and to no other, and return its record."""
    if not os.path.isdir(path):
        raise Gone(f"the worktree {path} is no longer there")
    dot_git = os.path.join(path, ".git")
    record = read_record(git.store, path)
    if os.path.isdir(dot_git):
        raise GitError(f"a repository was made in the worktree, so move {dot_git} away first")
    entry = entry_folder(git, record)
    if not os.path.isdir(entry) or belongs_elsewhere(entry, path):
        head = git.run("rev-parse", "--quiet", "--verify", "HEAD", ok=(0, 1)).decode().strip()
        record = record._replace(entry=register(git, path, head or None))
        write_record(record_path(git.store, path), record)
        entry = entry_folder(git, record)
    # Relative, so that git in a moved or copied worktree finds the right repository at once.
    _point(dot_git, f"gitdir: {os.path.relpath(entry, path)}")
    _point(os.path.join(entry, "gitdir"), dot_git)
    return record


def _point(pointer: str, line: str) -> None:
    wanted = os.fsencode(f"{line}\n")
    if os.path.isfile(pointer):
        with open(pointer, "rb") as file:
            if file.read() == wanted:
                return
    with open(pointer, "wb") as file:  # the next call repairs a half-written file
        file.write(wanted)
