"""Claims a run's name and its branch, and clears what a killed call has left half made."""

import os
import re

from bridge.git import branch, remove_worktree
from bridge.git.command import Git
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.errors import Refused
from bridge.model.hints import advise
from bridge.runs.context import Context
from bridge.runs.run_branch import landed_tasks, start_afresh
from bridge.runs.task_file import BASE_CHECK
from bridge.store import run_queries
from bridge.store.layout import run_lock_path
from bridge.store.rows import Run
from bridge.system import locks

_DYING_S = 0.5  # a call that has just been killed may still hold the lock


def take_lock(context: Context) -> locks.Lock:
    name = context.file.name
    if lock := locks.acquire(run_lock_path(context.ledger.project, name), _DYING_S):
        return lock
    hint = advise("let it end, or watch it with {}", ["top"])
    raise Refused(ErrorCode.RUN_UNDER_WAY, f"another `run` of {name} is under way", hint)


def find_run(context: Context) -> Run:
    """Return the run's row, which is not stored yet if it is new. Refuse what is another's."""
    file, git = context.file, Git(context.site)
    stored = run_queries.named_run(context.ledger, file.name)
    run = stored if stored and stored.has_branch else _without_a_branch(context, git, stored)
    if run.file != context.file_in_project:
        raise _in_use(context, f"the name {file.name} belongs to the run of {run.file}")
    if run.branch != file.branch:
        raise _in_use(context, f"the run {file.name} has the branch {run.branch} already")
    for handle in context.ledger.handles():
        if handle.name in file.tasks and handle.run_id != run.id:
            raise _in_use(context, f"the handle {handle.name} is open, and is no task of this run")
    return run._replace(budget=file.budget)


def store_run(context: Context, run: Run) -> Run:
    """Store the row, and then create the branch. So no kill leaves a branch without an owner."""
    with context.ledger.write() as tx:
        fields = {name: value for name, value in run._asdict().items() if name != "id"}
        run = tx.update(run, **fields) if run.id else tx.insert(run)
    if run.has_branch:
        return run
    assert run.base
    branch.move(Git(context.site), run.branch, run.base, None)
    with context.ledger.write() as tx:
        return tx.update(run, has_branch=True)


def remove_unfinished_worktrees(context: Context) -> None:
    """Remove this run's worktrees that no handle has, as when a call was killed in a spawn."""
    owners = {*context.file.tasks, f"{context.file.name}.{BASE_CHECK}"}
    in_use = run_queries.worktrees_in_use(context.ledger)

    def is_abandoned(name: str) -> bool:
        return name not in in_use and re.sub(r"-[0-9a-f]{4}$", "", name) in owners

    remove_worktree.remove_unfinished(context.site, context.ledger.project.worktrees, is_abandoned)


def _without_a_branch(context: Context, git: Git, stored: Run | None) -> Run:
    file = context.file
    run = Run(
        file.name, context.file_in_project, file.branch, None, True, id=stored.id if stored else 0
    )
    if tip := branch.find_tip(git, file.branch):
        if stored and (stored.branch, stored.base) == (file.branch, tip.commit):
            return stored._replace(has_branch=True)  # a call was killed just after making it
        if landed_tasks(context, tip.commit, None):
            return run
        message = f"the branch {file.branch} exists, and no run of {file.name} has made it"
        raise Refused(ErrorCode.BRANCH_IN_USE, message, start_afresh(context))
    if other := branch.find_clash(git, file.branch):
        message = f"git can't make the branch {file.branch} beside your branch {other}"
        hint = advise("give the file another `branch`, then run {}", context.again)
        raise Refused(ErrorCode.BRANCH_IN_USE, message, hint)
    if (base := branch.find_commit(git, file.base or "HEAD")) is None:
        message = "the repository has no commit at which the branch could start"
        raise Refused(ErrorCode.NO_REPOSITORY, message, "make a first commit")
    own_files = {os.path.relpath(os.path.realpath(one), git.root) for one in file.inputs}
    if base == branch.find_commit(git, "HEAD") and branch.has_uncommitted_work(git, own_files):
        message = f"{file.branch} starts at HEAD, without your uncommitted work"
        context.warn(WarningCode.UNCOMMITTED_WORK, message)
    return run._replace(base=base, has_branch=False)


def _in_use(context: Context, message: str) -> Refused:
    return Refused(ErrorCode.NAME_IN_USE, message, start_afresh(context))
