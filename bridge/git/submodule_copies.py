"""Keep a worktree's copies of submodules up to date, so that a check tests the right ones.

A worker's changes in a submodule are never merged. So a caller first refuses those, and a copy that
is out of date can then be replaced whole. The old copy is saved.
"""

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from bridge.git.changes import paths_in
from bridge.git.check_out import check_out_submodule
from bridge.git.command import Git
from bridge.git.errors import SubmoduleNotCheckedOut
from bridge.git.inner_repositories import (
    fingerprint,
    inner_git,
    is_repository,
    submodules_in,
    with_inner_files,
)
from bridge.git.journal import staging
from bridge.git.locate import parents_of
from bridge.git.open_worktree import Opened
from bridge.git.snapshot_store import Snapshot
from bridge.git.user_files import Saved, UserFiles
from bridge.git.worktree_contents import copy_paths, copy_repository

_REMOVED = ""
"""A worktree's record has this in place of a fingerprint once the project has dropped the path."""


def fingerprints(git: Git, tree: str) -> dict[str, str]:
    """Return the fingerprint of each submodule of the tree that is checked out."""
    paths = submodules_in(git, tree)
    return {path: fingerprint(git, path) for path in paths if is_repository(git, path)}


def follow_project(git: Git, tree: str, marks: Mapping[str, str], worktree: Opened) -> Saved | None:
    """Give the worktree the submodules as the user has them. `marks` are their `fingerprints`."""
    listed = submodules_in(git, tree)
    _refuse_missing(git, _at_another_commit(worktree.git, tree, set(listed) - marks.keys()))
    outdated = [path for path, mark in marks.items() if mark != _present_mark(worktree, path)]
    dropped = [path for path in _dropped(worktree, tree, listed) if not is_repository(git, path)]
    return _replace(worktree, outdated, dropped, lambda path, to: copy_repository(git, path, to))


def follow_commit(git: Git, tree: str, worktree: Opened) -> Saved | None:
    """Give the worktree each submodule at the commit that the tree names."""
    listed = submodules_in(git, tree)
    outdated = _at_another_commit(worktree.git, tree, listed)
    _refuse_missing(git, outdated)
    outdated += [
        one for one in listed if is_repository(git, one) and not is_repository(worktree.git, one)
    ]
    dropped = _dropped(worktree, tree, listed)
    return _replace(
        worktree, outdated, dropped, lambda path, to: check_out_submodule(git, tree, path, to)
    )


def as_supplied(worktree: Opened) -> set[str]:
    """Return the paths of the submodules that are as the bridge last copied or removed them."""
    git = worktree.git
    return {
        path
        for path, mark in worktree.record.repositories.items()
        if mark == (fingerprint(git, path) if os.path.lexists(f"{git.root}/{path}") else _REMOVED)
    }


def _present_mark(worktree: Opened, path: str) -> str | None:
    """What `worktree_setup` has written in a submodule doesn't make it out of date."""
    if path in worktree.prepared().skipped:
        return worktree.record.repositories.get(path)
    return fingerprint(worktree.git, path) if is_repository(worktree.git, path) else None


def _at_another_commit(copy: Git, tree: str, paths: Collection[str]) -> list[str]:
    return [
        path
        for path in paths
        if is_repository(copy, path)
        if inner_git(copy, path).line("rev-parse", "HEAD")
        != copy.line("rev-parse", f"{tree}:{path}")
    ]


def _refuse_missing(git: Git, needed: Collection[str]) -> None:
    if missing := [path for path in needed if not is_repository(git, path)]:
        raise SubmoduleNotCheckedOut(missing)


def _dropped(worktree: Opened, tree: str, listed: Collection[str]) -> list[str]:
    """Find the copies whose path is no longer a submodule of the tree, nor one of its folders."""
    git, known = worktree.git, worktree.record.repositories
    paths = {path for path in known if path not in listed and is_repository(git, path)}
    return sorted(paths - parents_of(paths_in(git, tree))) if paths else []


def _replace(
    worktree: Opened,
    outdated: Collection[str],
    dropped: Collection[str],
    make_copy: Callable[[str, str], None],
) -> Saved | None:
    git, marks = worktree.git, dict.fromkeys(dropped, _REMOVED)
    staged = os.path.join(staging(git.store), "submodules")
    for path in outdated:
        make_copy(path, os.path.join(staged, path))
        # The check may need what was installed or built in the old copy.
        copy_paths(git.root, with_inner_files(git, Snapshot("", None), [path]).ignored, staged)
        if (mark := fingerprint(git, os.path.join(staged, path))) != _present_mark(worktree, path):
            marks[path] = mark
    if not marks:
        return None
    files = UserFiles(git.store, os.path.basename(git.root))
    for path, mark in marks.items():
        place = os.path.join(git.root, path)
        with suppress(OSError):
            os.rmdir(place)  # the empty folder of a submodule that was not checked out
        if os.path.lexists(place):
            files.remove(place, saved_as=path)
        if mark != _REMOVED:
            files.move_in(os.path.join(staged, path), place)
    record = worktree.record._replace(repositories={**worktree.record.repositories, **marks})
    files.write_record(worktree.record_file(), record.encode())
    return files.commit()
