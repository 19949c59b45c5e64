"""What the parts of one call of `run` share, and how they tell its caller what happens."""

import os
from typing import NamedTuple

from bridge.callers.caller import Caller
from bridge.git.errors import listed
from bridge.git.locate import Site
from bridge.git.user_files import Saved
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.settings import Settings
from bridge.model.tasks import TaskResult
from bridge.model.tool_calls import ToolRequest
from bridge.runs.task_file import TaskFile
from bridge.store.ledger import Ledger
from bridge.tracking.repositories import project_site


class Watcher:
    """Is told of a run's progress, and may stop the run. This one does nothing."""

    def began(self, file: TaskFile) -> None:
        """The file has been found valid."""

    def changed(self, task: TaskResult) -> None:
        """A task has a new state."""

    def asked(self, request: ToolRequest) -> None:
        """A task's worker waits for an approval."""

    def warned(self, warning: TurnWarning) -> None:
        """The run has a new warning."""

    def waiting(self) -> None:
        """The run has nothing to do at this moment."""

    def wants_stop(self) -> bool:
        """True if the run must stop its workers and end."""
        return False


class Context(NamedTuple):
    caller: Caller
    ledger: Ledger
    file: TaskFile
    settings: Settings
    watcher: Watcher
    again: list[str]
    """The command that repeats this run."""
    warnings: list[TurnWarning]

    @property
    def site(self) -> Site:
        return project_site(self.ledger.project, None, self.caller.env)

    @property
    def file_in_project(self) -> str:
        return os.path.relpath(os.path.realpath(self.file.path), self.ledger.project.root)

    def warn(self, code: WarningCode, message: str) -> None:
        self.warnings.append(warning := TurnWarning(code, message))
        self.watcher.warned(warning)

    def tell_saved(self, handle: str, saved: Saved | None) -> None:
        if saved:
            where = f"are saved in {saved.folder}: {listed(saved.paths)}"
            self.warn(WarningCode.WORK_SAVED, f"files of {handle} that no commit has {where}")
            saved.tell()
