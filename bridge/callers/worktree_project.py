"""Finds the project of a caller who is inside a git worktree that one of its handles works in."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bridge.git import locate
from bridge.model.errors import StorageError
from bridge.store.ledger import Ledger
from bridge.store.project import Project


def project_using_worktree(found: Project, cwd: str) -> Project:
    """Return the project that has a handle in this worktree, or `found` if there is none.

    Call this only when `found` has no ledger of its own.
    """
    top = locate.find_root(cwd)
    if top is None or not os.path.isfile(os.path.join(top, ".git")):
        return found
    with suppress(OSError):
        for checkout in _checkouts(top):
            same_place = os.path.normpath(os.path.join(checkout, os.path.relpath(cwd, top)))
            below = glob.glob(os.path.join(glob.escape(checkout), "*", ".phanes"))
            for root in [
                same_place,
                *map(str, Path(same_place).parents),
                *map(os.path.dirname, below),
            ]:
                if _has_handle_in(Project(root), top):
                    return Project(root)
    return found


def _checkouts(top: str) -> Iterator[str]:
    """Yield the main checkout of this worktree's repository, and then all its linked worktrees."""
    common = locate.common_folder(top)
    yield os.path.dirname(common)
    for link in glob.glob(os.path.join(glob.escape(common), "worktrees", "*", "gitdir")):
        yield os.path.dirname(locate.follow(link) or link)


def _has_handle_in(project: Project, folder: str) -> bool:
    if os.path.exists(project.ledger):
        with suppress(StorageError), Ledger(project) as ledger:
            return any(
                Path(handle.profile.cwd).is_relative_to(folder) for handle in ledger.handles()
            )
    return False
