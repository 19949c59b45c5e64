"""Build the git site of a project, a handle or a turn, and translate git's errors."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from bridge.git import errors
from bridge.git.command import Git
from bridge.git.locate import Site, find_root
from bridge.git.own_paths import Reports
from bridge.model.codes import ErrorCode
from bridge.model.errors import BridgeError, Refused
from bridge.model.hints import to_run
from bridge.model.settings import Settings
from bridge.store.project import Project
from bridge.store.rows import Handle
from bridge.tracking.published_names import PublishedNames
from bridge.util.git_ceiling import searched_by_git

_COMMAND_TIMEOUT_S = 600.0
_NEVER_MERGED = (".phanes/bridge.toml", ".phanes/bridge-templates", ".phanes/bridge-installed.json")


def project_site(project: Project, handle: Handle | None, env: Mapping[str, str]) -> Site:
    """Return the site for worktree commands, which never merge the bridge's own settings."""
    site = _site(project, handle, project.root, env)
    return site._replace(own=(*site.own, *_NEVER_MERGED))


def repository_of(project: Project, folder: str, env: Mapping[str, str]) -> str | None:
    """Return the top of the working tree that holds the folder, or None if it counts as none.

    A repository that lies above the project and tracks nothing of it, such as one for the
    dotfiles at home, is not the project's. Neither is one beyond `GIT_CEILING_DIRECTORIES`.
    """
    top = find_root(folder)
    if top is None or Path(top).is_relative_to(project.worktrees):
        return top
    start = os.path.realpath(folder)
    if Path(project.root).is_relative_to(top) and Path(start).is_relative_to(project.root):
        start = project.root
    if top not in searched_by_git(start, env):
        return None
    if start != top:
        from bridge.git.snapshots import tracks_anything_in

        with suppress(errors.GitError, OSError):  # the caller's own use of git will report it
            if not tracks_anything_in(Git(Site(start, project.snapshots, env))):
                return None
    return top


def working_tree_of(project: Project, handle: Handle) -> str | None:
    """Return the handle's working tree relative to the project, or None outside a repository."""
    top = repository_of(project, handle.profile.cwd, os.environ)
    return os.path.relpath(top, project.root) if top else None


def tree_site(project: Project, handle: Handle, tree: str, env: Mapping[str, str]) -> Site:
    """Return the site for snapshots of a working tree. A moved worktree is repaired first."""
    top = os.path.normpath(os.path.join(project.root, tree))
    if Path(top).is_relative_to(project.worktrees):
        from bridge.git.worktrees import site_of

        return site_of(_site(project, handle, project.root, env), top)
    return _site(
        project, handle, project.root if Path(project.root).is_relative_to(top) else top, env
    )


def worktree_path(project: Project, name: str) -> str:
    return os.path.join(project.worktrees, name)


@contextmanager
def as_refusal(what: str) -> Iterator[None]:
    """Turn a git error into a bridge error whose message starts with "can't `what`"."""
    try:
        yield
    except errors.GitUnusable as error:
        raise Refused(
            ErrorCode.NO_GIT, f"can't {what}: {error}", "install git 2.38 or newer"
        ) from None
    except errors.NoRepository as error:
        raise Refused(
            ErrorCode.NO_REPOSITORY, f"can't {what}: {error}", "run `git init` first"
        ) from None
    except errors.GitError as error:
        raise BridgeError(ErrorCode.GIT, f"can't {what}: {error}", to_run("doctor")) from None


def _site(project: Project, handle: Handle | None, folder: str, env: Mapping[str, str]) -> Site:
    own = [".phanes/bridge", ".phanes/worktrees"] if folder == project.root else []
    reports = project.reports((handle.settings if handle else Settings()).reports_dir)
    published = Reports(reports, PublishedNames(project))
    return Site(folder, project.snapshots, env, tuple(own), _COMMAND_TIMEOUT_S, published)
