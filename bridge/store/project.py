"""Finds a project's root, and gives the paths of the bridge's files below it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput
from bridge.model.hints import Hint, spelled_out
from bridge.util.git_ceiling import searched_by_git

PROJECT_VARIABLE = "PHANES_BRIDGE_PROJECT"


class Project(NamedTuple):
    root: str
    named_as: str | None = None
    """The caller's `--project`, which every command in a hint must repeat."""

    @property
    def state(self) -> str:
        return os.path.join(self.root, ".phanes", "bridge")

    @property
    def ledger(self) -> str:
        return os.path.join(self.state, "ledger.db")

    @property
    def handles(self) -> str:
        return os.path.join(self.state, "handles")

    @property
    def locks(self) -> str:
        return os.path.join(self.state, "locks")

    @property
    def snapshots(self) -> str:
        return os.path.join(self.state, "git")

    @property
    def worktrees(self) -> str:
        return os.path.join(self.root, ".phanes", "worktrees")

    @property
    def settings(self) -> str:
        return os.path.join(self.root, ".phanes", "bridge.toml")

    def reports(self, reports_dir: str) -> str:
        return os.path.normpath(os.path.join(self.root, os.path.expanduser(reports_dir)))

    def template(self, name: str) -> str:
        return os.path.join(self.root, ".phanes", "bridge-templates", f"{name}.md")

    def worded(self, hint: Hint) -> str:
        return hint.worded(self.named_as)

    def command(self, *args: str) -> str:
        return spelled_out(args, self.named_as)

    def shown(self, path: str) -> str:
        """Return a path relative to the root if it is below the root, or else unchanged."""
        return path.removeprefix(self.root + os.sep)


def find_project(named: str | None, cwd: str, env: Mapping[str, str]) -> Project:
    """Return the named project, or the nearest folder with `.phanes/`, or `.git`, or `cwd`."""
    if folder := named or env.get(PROJECT_VARIABLE):
        root = os.path.realpath(os.path.join(cwd, folder))
        if not os.path.isdir(root):
            hint = f"correct --project or {PROJECT_VARIABLE}"
            raise InvalidInput(ErrorCode.BAD_OPTION, f"the project {root} is not a folder", hint)
    else:
        cwd = os.path.realpath(cwd)
        # Otherwise a dotfiles repository would make one project of everything in the home folder.
        home = os.path.realpath(env.get("HOME") or os.path.expanduser("~"))
        folders = [
            folder
            for folder in [cwd, *map(str, Path(cwd).parents)]
            if folder != home or folder == cwd
        ]
        with_state = (f for f in folders if os.path.isdir(os.path.join(f, ".phanes")))
        searched = searched_by_git(cwd, env)
        with_git = (f for f in folders if f in searched and os.path.exists(os.path.join(f, ".git")))
        root = next(with_state, None) or next(with_git, cwd)
    return Project(parsing.checked("the project's path", root, parsing.words), named)
