"""The repositories inside a working tree: its submodules, and nested ones."""

import os
from collections.abc import Collection
from contextlib import suppress

from bridge.git.command import SUBMODULE, Git, decode_list
from bridge.git.errors import GitError
from bridge.git.locate import Site
from bridge.git.snapshot_store import Snapshot
from bridge.git.snapshots import take


def submodules_in(git: Git, tree: str) -> list[str]:
    lines = decode_list(git.run_once("ls-tree", "-r", "-d", "-z", tree))
    return [line.partition("\t")[2] for line in lines if line.startswith(SUBMODULE)]


def is_repository(git: Git, path: str) -> bool:
    return os.path.lexists(os.path.join(git.root, path, ".git"))


def inner_git(git: Git, path: str) -> Git:
    folder = os.path.join(git.root, path)
    inner = Git(Site(folder, git.store, git.site.env, timeout_s=git.site.timeout_s), git.deadline)
    if inner.root != folder:
        raise GitError(f"{folder} is not a usable repository")
    return inner


def fingerprint(git: Git, path: str) -> str:
    """Return a text that changes whenever the inner repository's commit or files do."""
    try:
        inner = inner_git(git, path)
        seen = take(inner)
    except GitError as error:
        return str(error)
    marks = [
        fingerprint(inner, one) if is_repository(inner, one) else mark
        for one, mark in sorted(seen.skipped.items())
    ]
    return " ".join([str(seen.head), seen.tree, *marks])


def with_inner_files(git: Git, seen: Snapshot, repositories: Collection[str]) -> Snapshot:
    """Return the snapshot with a mark in `skipped` for each file of these inner repositories.

    Their ignored paths are listed too. A repository that can't be read stays as it was listed.
    """
    skipped, ignored = dict(seen.skipped), list(seen.ignored)
    for path in (path for path in repositories if is_repository(git, path)):
        with suppress(GitError):
            inner = inner_git(git, path)
            inside = take(inner)
            inside = with_inner_files(
                inner, inside, {*inside.skipped, *submodules_in(inner, inside.tree)}
            )
            listing = decode_list(inner.run("ls-tree", "-r", "-z", inside.tree))
            entries = (line.partition("\t") for line in listing if not line.startswith(SUBMODULE))
            marks = {name: mark for mark, _, name in entries} | dict(inside.skipped)
            skipped.pop(path, None)
            skipped |= {f"{path}/{name}": mark for name, mark in marks.items()}
            ignored += (f"{path}/{name}" for name in inside.ignored)
    return seen._replace(skipped=skipped, ignored=ignored)


def clone_without_files(origin: Git, seen: Snapshot, target: str) -> None:
    """Clone a repository from the disk, at its present commit. A push won't go to the original."""
    options = ("--quiet", "--no-checkout", "--origin=origin", "--", origin.root, target)
    origin.run_plain("-c", "protocol.file.allow=always", "clone", *options)
    url = os.fsdecode(origin.run_plain("config", "--default=", "remote.origin.url")).strip()
    origin.run_plain("-C", target, "config", "--", "remote.origin.url", url)
    if seen.head:
        origin.run_plain("-C", target, "update-ref", "--no-deref", "HEAD", seen.head)
        origin.run_plain("-C", target, "read-tree", seen.head)
