"""Finds the caller's project, and refuses commands that come from the project's own workers."""

import os
from collections.abc import Mapping
from typing import NamedTuple

from bridge.callers.worktree_project import project_using_worktree
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput, Refused
from bridge.store.config import MARKER_VARIABLE
from bridge.store.project import PROJECT_VARIABLE, Project, find_project
from bridge.store.reader import Reader


class Caller(NamedTuple):
    """Whoever runs a command: their project, working directory and environment."""

    project: Project
    cwd: str
    env: Mapping[str, str]

    def __repr__(self) -> str:
        # The environment is left out: it may hold API keys.
        return f"Caller({self.project.root!r})"


def locate(project: str | None, cwd: str | None, env: Mapping[str, str]) -> Caller:
    """Return the caller, with the project that `--project`, the environment or `cwd` points to."""
    try:
        cwd = os.path.abspath(cwd or ".")
    except FileNotFoundError:
        if not project or not os.path.isabs(project):
            message = "the working directory has been deleted"
            raise InvalidInput(
                ErrorCode.BAD_OPTION, message, "change to a folder that exists"
            ) from None
        cwd = project
    found = find_project(project, cwd, env)
    if not (project or env.get(PROJECT_VARIABLE) or os.path.exists(found.ledger)):
        found = project_using_worktree(found, os.path.realpath(cwd))
    return Caller(found, cwd, env)


def refuse_workers(caller: Caller, ledger: Reader, what: str | None = None) -> None:
    """Raise Refused if the caller is one of this project's own workers.

    A worker could otherwise wait on itself, or grant itself a permission that it was denied.
    """
    marker = caller.env.get(MARKER_VARIABLE)
    if marker and ledger.find_process(marker):
        launching = "launch turns in its own project: it could wait on itself"
        raise Refused(
            ErrorCode.NESTED,
            f"a worker can't {what} in its own project" if what else f"a worker can't {launching}",
            "do the work yourself, or hand it back to the orchestrator in your answer",
        )
