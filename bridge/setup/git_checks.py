"""The git checks of `doctor`: whether changes can be tracked, and what has been left over."""

import os
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress

from bridge.git import errors, gc, snapshots
from bridge.git.command import Git
from bridge.git.sandbox_placeholders import is_placeholder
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
    yield from _placeholders(project)
    if repository_of(project, project.root, env) is None:
        yield Finding(
            Level.OK, "git", "the project is in no repository, so changes are not tracked"
        )
        return
    yield _tracking(project, env)
    with Ledger(project) as ledger:
        in_use = {handle.worktree: handle.name for handle in ledger.handles() if handle.worktree}
    for path, problem in gc.leftovers(project.snapshots, project.worktrees, in_use):
        if owner := in_use.get(os.path.basename(path)):
            fix = project.worded(to_run("close", owner, "--force"))
        else:
            fix = project.worded(advise("{} removes it, unless it has unmerged work", ["gc"]))
        yield Finding(Level.WARNING, "git", _PROBLEMS[problem], fix, project.shown(path))


def _tracking(project: Project, env: Mapping[str, str]) -> Finding:
    """Take a snapshot as a turn would, into a store that is then thrown away."""
    try:
        with tempfile.TemporaryDirectory() as store:
            git = Git(project_site(project, None, env)._replace(store=store))
            git.check_version()
            snapshots.take(git)
    except errors.GitUnusable as error:
        cause, fix = str(error), "install git 2.38 or newer"
    except errors.TooLarge as error:
        cause, fix = str(error), "have git ignore the large folders"
    except (errors.GitError, OSError) as error:
        cause, fix = str(error), "run `git status` in the project, and do what it says"
    else:
        return Finding(Level.OK, "git", "changes can be tracked")
    return Finding(Level.WARNING, "git", f"changes can't be tracked: {cause}", fix)


def _placeholders(project: Project) -> Iterator[Finding]:
    found = []
    for folder in ("", ".claude", ".phanes", ".git"):
        with suppress(OSError):
            names = sorted(os.listdir(os.path.join(project.root, folder)))
            paths = (os.path.join(project.root, folder, name) for name in names)
            found += [one for one in paths if is_placeholder(one)]
    if names := [name for name in map(project.shown, found) if name.startswith(".")]:
        message = f"Claude Code's sandbox has left empty placeholders: {', '.join(names)}"
        remove = f"cd {shlex.quote(project.root)} && rm -f {shlex.join(names)}"
        yield Finding(Level.WARNING, "sandbox", message, f"when no command runs, run `{remove}`")
