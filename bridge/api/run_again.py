"""Builds the command that goes on with a run, for the hints that lead a user back to it."""

import os

from bridge.store.project import Project
from bridge.store.rows import Run


def run_again(project: Project, run: Run) -> list[str]:
    return ["run", os.path.normpath(f"{project.root}/{run.file}"), "--name", run.name]
