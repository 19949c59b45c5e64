"""Make and remove a handle's own worktree, and describe its unmerged work."""

import os
from collections.abc import Mapping
from contextlib import suppress

from bridge.callers.caller import Caller
from bridge.git import changes, errors, worktrees
from bridge.git.locate import find_root
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import InvalidInput, Refused
from bridge.model.hints import advise
from bridge.model.profile import NewWorktree
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.rows import Handle
from bridge.tracking.repositories import as_refusal, project_site, repository_of, worktree_path
from bridge.util.text import one_line


def make(caller: Caller, handle_name: str, cwd: str, source: str | None) -> NewWorktree:
    """Make a worktree. `cwd` is the worker's folder without it, and `source` a worktree to copy."""
    project = caller.project
    start = (
        worktree_path(project, source)
        if source
        else repository_of(project, project.root, caller.env)
    )
    if start is None:
        raise Refused(
            ErrorCode.NO_REPOSITORY,
            f"--worktree needs a git repository, and {project.root} is in none",
            "run `git init` there, or `git add` its files to the repository above it",
        )
    if not os.path.isdir(start):
        message = f"the worktree that it would copy, {start}, is gone"
        raise Refused(ErrorCode.NO_WORKTREE, message, advise("run {}", ["doctor"]))
    if find_root(cwd) != start:
        message = f"--worktree copies {start}, and the worker's folder {cwd} is not of that"
        raise InvalidInput(ErrorCode.BAD_OPTION, message, "give a --cwd in it")
    name = f"{handle_name}-{os.urandom(2).hex()}"  # two callers may spawn one name at once
    path = worktree_path(project, name)
    with as_refusal("make a worktree"):
        site = project_site(project, None, caller.env)
        skipped = worktrees.create(site, path, start if source else None)
    inside = os.path.normpath(os.path.join(path, os.path.relpath(cwd, start)))
    os.makedirs(inside, exist_ok=True)
    lacking = one_line(", ".join(skipped), 300)
    warning = TurnWarning(
        WarningCode.WORKTREE_LACKS, f"its worktree lacks {lacking}: too large, or not git's"
    )
    return NewWorktree(name, inside, [warning] if lacking else [])


def unmerged(project: Project, handle: Handle, env: Mapping[str, str]) -> str | None:
    """Describe the handle's unmerged work, if any. An unreadable worktree counts as unmerged."""
    if not handle.worktree:
        return None
    path = worktree_path(project, handle.worktree)
    if not os.path.lexists(path):
        return None
    try:
        site = project_site(project, handle, env)
        found = changes.changes(worktrees.site_of(site, path), *worktrees.unmerged(site, path))
    except (errors.GitError, OSError) as error:
        return f"the worktree of {handle.name} can't be read ({error})"
    names = one_line(", ".join(change.path for change in found), 300)
    return f"{handle.name} has unmerged work in {names}" if found else None


def remove(ledger: Ledger, handle: Handle, env: Mapping[str, str], force: bool) -> str | None:
    """Remove a closed handle's worktree. Return the folder of its saved work, if there is any."""
    if not handle.worktree:
        return None
    site = project_site(ledger.project, handle, env)
    with as_refusal(f"remove the worktree of {handle.name}"):
        kept = worktrees.remove(site, worktree_path(ledger.project, handle.worktree), force)
    with ledger.write() as tx:
        tx.update(handle, worktree=None)
    return kept


def discard(caller: Caller, made: NewWorktree) -> None:
    """Remove the worktree of a spawn that was refused. If this fails, `gc` finds the worktree."""
    with suppress(errors.GitError, OSError):
        site = project_site(caller.project, None, caller.env)
        worktrees.remove(site, worktree_path(caller.project, made.name))
