"""Read and extend a branch in the user's repository, without any working tree or index."""

import os
from glob import escape, glob
from pathlib import Path
from typing import NamedTuple

from bridge.git.changes import as_changes, tree_edits
from bridge.git.command import Git, decode_list
from bridge.git.locate import common_folder, follow, is_under
from bridge.git.snapshot_store import scratch
from bridge.model.changes import Change

# The worktree is removed soon after its commit, which must therefore survive a power cut.
_DURABLE = ("-c", "core.fsync=objects,reference")
_PATIENT = ("-c", "core.filesRefLockTimeout=1000")  # the user's `git gc` locks each branch briefly
_ROLES = ("AUTHOR", "COMMITTER")
_UNFINISHED = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


class Tip(NamedTuple):
    commit: str
    checked_out_in: str | None
    """A working tree that has the branch checked out, or is rebasing or bisecting it."""


def is_valid_name(git: Git, name: str) -> bool:
    normal = git.run("check-ref-format", "--branch", name, ok=(0, 128))
    return normal == os.fsencode(f"{name}\n")  # git would expand a name such as `@{-1}`


def find_commit(git: Git, revision: str) -> str | None:
    args = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    return git.run_plain(*args, ok=(0, 1, 128)).decode().strip() or None


def find_tip(git: Git, branch: str) -> Tip | None:
    ref = f"refs/heads/{branch}"
    listing = git.line("for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", ref)
    if not listing.startswith(f"{ref} "):
        return None
    _, commit, *folder = listing.split(" ", 2)
    return Tip(commit, folder[0] if folder else _unfinished_in(git, branch))


def find_clash(git: Git, branch: str) -> str | None:
    """Return a branch that keeps this new one from being made, as `bridge` does `bridge/night`."""
    family = f"refs/heads/{branch.partition('/')[0]}"
    others = git.line("for-each-ref", "--format=%(refname:lstrip=2)", family).splitlines()
    return next((one for one in others if is_under(branch, {one}) or is_under(one, {branch})), None)


def _unfinished_in(git: Git, branch: str) -> str | None:
    """During a rebase or a bisection HEAD is detached, but git will return to the branch."""
    common = common_folder(git.root)
    for folder in (common, *glob(f"{escape(common)}/worktrees/*")):
        for note in (Path(folder, name) for name in _UNFINISHED):
            said = os.fsdecode(note.read_bytes()).strip() if note.is_file() else ""
            if said.removeprefix("refs/heads/") == branch:
                return os.path.dirname(follow(os.path.join(folder, "gitdir")) or common)
    return None


def move(git: Git, branch: str, new: str, old: str | None) -> None:
    """Move the branch if it is still at `old`, or create it if `old` is None. Otherwise raise."""
    options = ("--create-reflog", "--no-deref", "-m", "phanes-bridge run")
    ref = f"refs/heads/{branch}"
    git.run_plain(*_DURABLE, *_PATIENT, "update-ref", *options, ref, new, old or "")


def trailers(git: Git, key: str, tip: str, base: str | None) -> dict[str, str]:
    """Return the oldest commit for each value of a trailer, among the commits after `base`."""
    args = ("rev-list", "--no-commit-header", "--format=%H %b%x00", "--fixed-strings")
    commits = (f"--grep={key}: ", "--ignore-missing", tip, *([f"^{base}"] if base else []), "--")
    found = {}
    for entry in decode_list(git.run_plain(*args, *commits)):
        commit, _, body = entry.lstrip().partition(" ")
        for line in body.splitlines():
            if line.startswith(f"{key}: "):
                found[line.removeprefix(f"{key}: ").strip()] = commit
    return found


def knows_the_user(git: Git) -> bool:
    """True if git has the name and the email address that a commit needs."""
    return all(
        git.run_plain("var", f"GIT_{role}_IDENT", stdin=b"", ok=(0, 128), **_given_identity(git))
        for role in _ROLES
    )


def _given_identity(git: Git) -> dict[str, str]:
    names = (f"GIT_{role}_{part}" for role in _ROLES for part in ("NAME", "EMAIL"))
    return {name: git.site.env[name] for name in names if name in git.site.env}


def commit(git: Git, tree: str, parent: str, message: str) -> str:
    """Make a commit as the user, and put all its objects in their repository. No hook runs."""
    args = ("commit-tree", "--no-gpg-sign", "-p", parent, tree)
    variables = git.both_stores | _given_identity(git)
    made = git.run_plain(*args, stdin=message.encode(), ok=(0,), **variables).decode().strip()
    with scratch(git.store) as folder, open(os.path.join(folder, "pack"), "w+b") as pack:
        wanted = f"{made}\n^{parent}\n".encode()
        git.stream(
            "pack-objects", "-q", "--stdout", "--revs", "--window=0", stdin=wanted, stdout=pack
        )
        pack.seek(0)
        git.stream(
            *(*_DURABLE, "unpack-objects", "-q"),
            stdin=pack,
            stdout=None,
            GIT_OBJECT_DIRECTORY=os.path.join(common_folder(git.root), "objects"),
            GIT_ALTERNATE_OBJECT_DIRECTORIES="",
        )
    return made


def changes_of(git: Git, commit: str) -> list[Change]:
    old, new = git.tree_of(f"{commit}^"), git.tree_of(commit)
    return as_changes(git, old, new, tree_edits(git, old, new))


def has_uncommitted_work(git: Git, apart_from: set[str]) -> bool:
    """True if the working tree differs from HEAD in more than these paths and the bridge's own."""
    args = ("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    paths = (line[3:] for line in decode_list(git.run(*args)))
    return any(path not in apart_from and not is_under(path, git.own) for path in paths)
