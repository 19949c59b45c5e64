"""Make and remove a handle's own worktree, and describe its unmerged work."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress

from bridge.callers.caller import Caller
from bridge.git import errors, remove_worktree, worktrees
from bridge.git.locate import Site, find_root
from bridge.git.user_files import Saved
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import InvalidInput, Refused
from bridge.model.hints import advise
from bridge.model.profile import NewWorktree
from bridge.store.conversation import source_of
from bridge.store.ledger import Ledger, Transaction
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle
from bridge.tracking.repositories import as_refusal, project_site, repository_of, worktree_path
from bridge.util.text import one_line


def make(
    caller: Caller, ledger: Reader, name: str, cwd: str, source: Handle | None, commit: str | None
) -> NewWorktree:
    """Make a worktree of `commit`, or a copy of the worktree of `source`, or else of the project.

    `cwd` is the worker's folder without it.
    """
    project = caller.project
    start = (
        worktree_path(project, source.worktree)
        if source and source.worktree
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
    name = f"{name}-{os.urandom(2).hex()}"  # two callers may spawn one name at once
    path = worktree_path(project, name)
    with as_refusal("make a worktree"):
        site = project_site(project, None, caller.env)
        skipped = _create(ledger, site, path, source, commit)
    inside = os.path.normpath(os.path.join(path, os.path.relpath(cwd, start)))
    os.makedirs(inside, exist_ok=True)
    lacking = one_line(", ".join(skipped), 300)
    warning = TurnWarning(
        WarningCode.WORKTREE_LACKS, f"its worktree lacks {lacking}: too large, or not git's"
    )
    return NewWorktree(name, inside, [warning] if lacking else [])


def _create(
    ledger: Reader, site: Site, path: str, source: Handle | None, commit: str | None = None
) -> list[str]:
    """A copy of another worktree leaves out what a check is writing there."""
    while source and (source := ledger.fresh(source)).worktree:
        origin = worktree_path(ledger.project, source.worktree)
        skipped = worktrees.create(site, path, origin, as_of=source.before_check)
        now = ledger.fresh(source)
        if source.before_check or (not now.before_check and now.last_check == source.last_check):
            return skipped
        remove_worktree.remove_unused(site, path)  # a check began while the files were copied
    return worktrees.create(site, path, commit=commit)


def unmerged(project: Project, handle: Handle, env: Mapping[str, str]) -> str | None:
    """Describe the handle's unmerged work, if any. An unreadable worktree counts as unmerged."""
    if not handle.worktree:
        return None
    path = worktree_path(project, handle.worktree)
    if not os.path.lexists(path):
        return None
    try:
        remove_worktree.check_merged(project_site(project, handle, env), path)
    except errors.Unmerged as found:
        return f"{handle.name} has unmerged work in {one_line(', '.join(found.paths), 300)}"
    except (errors.GitError, OSError) as error:
        return f"the worktree of {handle.name} can't be read ({error})"
    return None


def remove(
    ledger: Ledger,
    handle: Handle,
    env: Mapping[str, str],
    force: bool,
    close: Callable[[Transaction], None] = lambda tx: None,
) -> Saved | None:
    """Remove a handle's worktree, and return what was saved. `close` happens too, or neither."""
    if not handle.worktree:
        return None

    def record() -> None:
        with ledger.write() as tx:
            close(tx)
            tx.update(tx.fresh(handle), worktree=None)

    site, path = (
        project_site(ledger.project, handle, env),
        worktree_path(ledger.project, handle.worktree),
    )
    with as_refusal(f"remove the worktree of {handle.name}"):
        return remove_worktree.remove(site, path, force, record)


def save_unrecorded(project: Project, handle: Handle, env: Mapping[str, str]) -> Saved | None:
    """Save the ignored files of a worktree that is about to be removed."""
    assert handle.worktree
    with suppress(errors.GitError, OSError):  # the removal tries again
        site = project_site(project, handle, env)
        return remove_worktree.save_unrecorded(site, worktree_path(project, handle.worktree))
    return None


def saved_warning(saved: Saved) -> TurnWarning:
    names = one_line(", ".join(saved.paths), 300)
    return TurnWarning(WarningCode.WORK_SAVED, f"saved in {saved.folder}: {names}")


def catch_up_with_source(ledger: Reader, fork: Handle, env: Mapping[str, str]) -> None:
    """Make a fork's worktree again, if its source has changed files while the fork waited.

    The fork's session is copied at its first launch, so its files must be of that moment too.
    A task has its branch's files instead.
    """
    if fork.task or not (fork.worktree and (source := source_of(ledger, fork))):
        return
    if fork.set_up_with or ledger.has_launched(fork.id):
        return
    project = ledger.project
    site, path = project_site(project, fork, env), worktree_path(project, fork.worktree)
    if os.path.lexists(path):  # if it is missing, an earlier attempt was killed
        has_run = ledger.may_have_written_since(source.id, worktrees.made_at(site, path))
        if not (has_run and worktrees.is_as_made(site, path)):
            return
    remove_worktree.remove_unused(site, path)
    _create(ledger, site, path, source)
    os.makedirs(fork.profile.cwd, exist_ok=True)


def discard(caller: Caller, made: NewWorktree) -> None:
    """Remove the worktree of a spawn that was refused. If this fails, `gc` finds the worktree."""
    with suppress(errors.GitError, OSError):
        site = project_site(caller.project, None, caller.env)
        remove_worktree.remove_unused(site, worktree_path(caller.project, made.name))
