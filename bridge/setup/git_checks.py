"""The git checks of `doctor`: whether changes can be tracked, and whether worktrees are
left over.
"""

import os
from collections.abc import Iterator, Mapping

from bridge.git import errors, gc
from bridge.git.command import Git
from bridge.model.findings import Finding, Level
from bridge.model.hints import advise, to_run
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.tracking.repositories import project_site, repository_of

_PROBLEMS = {
    "unused": "no open handle has this worktree",
    "missing": "this worktree's folder is gone",
    "unknown": "this folder is not a worktree that the bridge knows",
}


def check(project: Project, env: Mapping[str, str]) -> Iterator[Finding]:
    if repository_of(project, project.root, env) is None:
        yield Finding(
            Level.OK, "git", "the project is in no repository, so changes are not tracked"
        )
        return
    try:
        Git(project_site(project, None, env)).check_version()
    except errors.GitError as error:
        yield Finding(
            Level.WARNING, "git", f"changes can't be tracked: {error}", "install git 2.38 or newer"
        )
        return
    yield Finding(Level.OK, "git", "changes can be tracked")
    with Ledger(project) as ledger:
        in_use = {handle.worktree: handle.name for handle in ledger.handles() if handle.worktree}
    for path, problem in gc.leftovers(project.snapshots, project.worktrees, in_use):
        if owner := in_use.get(os.path.basename(path)):
            fix = project.worded(to_run("close", owner, "--force"))
        else:
            fix = project.worded(advise("{} removes it, unless it has unmerged work", ["gc"]))
        yield Finding(Level.WARNING, "git", _PROBLEMS[problem], fix, project.shown(path))
