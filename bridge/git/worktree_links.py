"""A worktree's record, and the two pointer files that link it to its repository.

After `cp -a`, `git worktree repair` would follow the pointers to the original repository and
rewrite it. So this module writes them itself, from the project's present location.
"""

import json
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bridge.git.command import Git
from bridge.git.errors import GitError, Gone
from bridge.git.locate import common_folder, follow, git_folder
from bridge.git.snapshot_store import read, scratch
from bridge.util.atomic_write import write_whole


class Record(NamedTuple):
    """What is known of a worktree. The fields are stored in this order, so add only at the end."""

    entry: str
    """The name of the worktree's folder in `.git/worktrees`."""
    prefix: str
    """The project's folder within the worktree."""
    base: str
    """The snapshot that the worktree and the project last had in common."""
    markers: list[str]
    """The endings of the conflict markers that the worktree was last given."""
    start: str | None = None
    """The commit that the worktree started from. Empty if the repository had none."""
    branch: str | None = None
    """The project's branch when the two were last level. Empty for a detached HEAD."""
    levelled_ns: int = 0
    """When the two were last level: at the spawn, or at the last merge."""
    users: str | None = None
    """The snapshot of the starting commit with the user's changes, and none of the worker's."""
    outdated: Mapping[str, Mapping[str, str]] = {}
    """For each file that a merge has given the user's changes, its earlier blobs.

    Each blob has the `users` snapshot of its time.
    """
    tidied: bool = False
    """True if a turn since the last merge ran a git command that discards changes."""
    prepared: str | None = None
    """The snapshot of the base with the output of `worktree_setup`, ignored paths included."""
    before_setup: str | None = None
    """While `worktree_setup` runs, the snapshot from before it started."""
    made_ignored: Sequence[str] = ()
    """The ignored files that the worker's file tools made. They count as work."""
    included: Sequence[str] = ()
    """The ignored files that `.worktreeinclude` had copied. They are never work."""
    repositories: Mapping[str, str] = {}
    """The fingerprint that each submodule had when it was last copied."""
    made_from: str = ""
    """The tree of the files that the worktree started with."""
    made_ns: int = 0
    kept: Sequence[str] = ()
    """The user's discarded files that a test or a conflict put back, for `merge` to name."""
    undecided: Mapping[str, str | None] = {}
    """For a task, the size and time that each conflicting file had when the conflict arose."""

    def encode(self) -> bytes:
        return json.dumps(self).encode()

    def snapshots(self) -> set[str]:
        earlier = (name for blobs in self.outdated.values() for name in blobs.values())
        return set(
            filter(None, (self.base, self.users, self.prepared, self.before_setup, *earlier))
        )


def record_path(store: str, path: str) -> str:
    return os.path.join(store, "worktrees", os.path.basename(os.path.normpath(path)))


def read_record(store: str, path: str) -> Record:
    try:
        return Record(*read(record_path(store, path)))
    except FileNotFoundError:
        raise Gone(f"there is no record of the worktree {path}") from None


def write_record(file: str, record: Record) -> None:
    write_whole(file, record.encode())


def register(git: Git, path: str, head: str | None) -> str:
    """Add an entry to `.git/worktrees` for `attach` to link, and return the entry's name."""
    start = head or git.line("commit-tree", "-m", "start", git.line("mktree"))
    with scratch(git.store) as folder:
        empty = os.path.join(folder, f"phanes-{os.path.basename(path)}")
        git.run("worktree", "add", "--quiet", "--no-checkout", "--detach", empty, start)
        entry = os.path.basename(git_folder(empty))
        # Git adds to a reflog that exists, whatever its settings. `left_commits` reads this one.
        write_whole(os.path.join(git_folder(empty), "logs", "HEAD"), b"", 0o666, durable=False)
        if head:
            git.run_plain("-C", empty, "read-tree", head)
        else:
            # Git needs a commit to add a worktree. The repository lacks ours, so it can't stay.
            unborn = f"{entry}-{os.urandom(3).hex()}"
            git.run("-C", empty, "symbolic-ref", "HEAD", f"refs/heads/{unborn}")
    return entry


def first_branch_pattern(record: Record) -> str:
    """Match the branch that a worker's commit creates in a repository that had no commit."""
    return f"refs/heads/{record.entry}-{'[0-9a-f]' * 6}"


def entry_folder(git: Git, record: Record) -> str:
    return os.path.realpath(os.path.join(common_folder(git.root), "worktrees", record.entry))


def belongs_elsewhere(entry: str, path: str) -> bool:
    """True if another worktree uses the entry, as when a project is copied in its repository."""
    other = follow(os.path.join(entry, "gitdir"))
    return other is not None and os.path.dirname(other) != path and follow(other) == entry


def is_attached(git: Git, path: str, record: Record) -> bool:
    """True if the worktree and its entry point to each other."""
    entry, dot_git = entry_folder(git, record), os.path.join(path, ".git")
    return follow(dot_git) == entry and follow(os.path.join(entry, "gitdir")) == dot_git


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
