"""`run` on a terminal: `top`'s table of the tasks under way, below a line for each ended task."""

import time
from contextlib import suppress
from typing import Self

from rich.console import Group
from rich.live import Live

from bridge.api.monitor.status import status
from bridge.callers.caller import Caller
from bridge.cli.render.run_text import RunLines
from bridge.cli.render.status_table import by_urgency, status_table
from bridge.cli.render.terminal import console, text
from bridge.diagnosis.merged_work import MergedWork
from bridge.model.tasks import TaskResult, TaskState
from bridge.runs.task_file import TaskFile

_REFRESH_S = 1.0


class RunTable(RunLines):
    """Prints a run's progress with a live table of the running tasks."""

    def __init__(self, who: Caller) -> None:
        super().__init__(who)
        self._live = Live(
            console=console(),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._merged, self._drawn_at = MergedWork(who.env), 0.0
        self._states: dict[str, TaskState] = {}

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # the terminal may have been closed
            self._live.stop()

    def began(self, file: TaskFile) -> None:
        super().began(file)
        self._states = dict.fromkeys(file.tasks, TaskState.PENDING)

    def changed(self, task: TaskResult) -> None:
        self._states[task.handle], self._drawn_at = task.state, 0.0
        if task.state not in (TaskState.PENDING, TaskState.RUNNING):
            super().changed(task)

    def waiting(self) -> None:
        if time.monotonic() < self._drawn_at + _REFRESH_S:
            return
        self._drawn_at = time.monotonic()
        names = [name for name, state in self._states.items() if state is TaskState.RUNNING]
        rows = [status(self._who, name, merged=self._merged)[0] for name in names]
        pending = sum(state is TaskState.PENDING for state in self._states.values())
        doing = f"{len(rows)} running" if rows else "checking the base"
        table = [status_table(by_urgency(rows), self._live.console.width)] if rows else []
        footer = text(f"{doing}, {pending} pending; Ctrl-C stops the run", "dim")
        with suppress(OSError):
            self._live.update(Group(*table, footer), refresh=True)

    def _print(self, line: str, is_note: bool) -> None:
        with suppress(OSError):
            self._live.console.print(text(line), soft_wrap=True)
