"""What `run` prints: one line for each change of a task, and then the totals."""

from contextlib import suppress
from typing import Self

from bridge.callers.caller import Caller
from bridge.cli.render import output
from bridge.model.endings import TurnWarning
from bridge.model.tasks import RunResult, TaskResult, TaskState
from bridge.model.tool_calls import ToolRequest
from bridge.runs.context import Watcher
from bridge.runs.report import totals
from bridge.runs.task_file import TaskFile
from bridge.util.formatting import dollars, duration, plural
from bridge.util.text import one_line

_ERROR_CHARS = 500


class RunLines(Watcher):
    """Prints a run's progress as plain lines, on standard error if `as_json` is set.

    If nobody reads the lines any more, the run goes on.
    """

    def __init__(self, who: Caller, as_json: bool = False) -> None:
        self._who, self._as_json = who, as_json
        self._name_width, self._must_stop = 0, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        return

    def ask_to_stop(self) -> None:
        self._must_stop = True

    def wants_stop(self) -> bool:
        return self._must_stop

    def began(self, file: TaskFile) -> None:
        self._name_width = max(len(task.name) for task in file.tasks.values())

    def changed(self, task: TaskResult) -> None:
        line = f"{task.name:{self._name_width}}  {'  '.join(_facts(task))}"
        self._print(line, is_note=self._as_json)

    def asked(self, request: ToolRequest) -> None:
        hint = self._who.project.worded(request.hint())
        self._print(f"{request.question()}; {hint}", is_note=True)

    def warned(self, warning: TurnWarning) -> None:
        self._print(warning.line(), is_note=True)

    def print_ending(self, result: RunResult) -> None:
        cost = dollars(result.cost_usd, more=any(task.cost_partial for task in result.tasks))
        path = result.report_path and self._who.project.shown(result.report_path)
        report = f"; report in {path}" if path else ""
        output.line(f"{totals(result.tasks, result.branch)}, {cost}{report}")
        if result.error:
            output.note(f"error ({result.error.code}): {result.error.message}")
        if result.hint:
            output.note(f"next: {result.hint}")

    def _print(self, line: str, is_note: bool) -> None:
        with suppress(OSError):
            (output.note if is_note else output.line)(line)


def print_order(file: TaskFile) -> None:
    width = max(len(task.name) for task in file.tasks.values())
    for task in map(file.tasks.__getitem__, file.order):
        after = ", ".join(file.tasks[one].name for one in task.after)
        output.line(f"{task.name:{width}}  after {after}" if after else task.name)
    check = f"checked by `{file.check}`" if file.check else "with no check"
    output.note(f"{plural(len(file.tasks), 'task')} would land on {file.branch}, {check}")


def _facts(task: TaskResult) -> list[str]:
    if task.state in (TaskState.PENDING, TaskState.RUNNING):
        return [task.state]
    error = task.error and one_line(f"{task.error.code}: {task.error.message}", _ERROR_CHARS)
    has_run = bool(task.duration_s or task.cost_usd)
    facts = [
        task.state,
        task.blocked_by and f"by {task.blocked_by}",
        error,
        task.commit and task.changes and plural(len(task.changes), "file"),
        task.reworks and not error and plural(task.reworks, "rework"),
        has_run and dollars(task.cost_usd, task.cost_partial),
        has_run and duration(task.duration_s),
        task.commit and task.commit[:7],
    ]
    return [str(fact) for fact in facts if fact]
