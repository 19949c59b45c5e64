"""Writes a run's report in Markdown. All that a worker wrote is in code, so it stays text."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from bridge.lifecycle.publishing import known_secrets, publish_text
from bridge.lifecycle.reports import ignore_report, prepare_reports_folder
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.errors import Refused
from bridge.model.tasks import TaskResult, TaskState
from bridge.rules.masking import mask_answer, secrets_of
from bridge.runs.context import Context
from bridge.runs.run_branch import start_afresh
from bridge.store.faults import file_fault
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.rows import Handle, Turn
from bridge.util.formatting import dollars, duration, plural
from bridge.util.text import inert, without_middle

_STAMP = "<!-- A report of phanes-bridge, which `run` rewrites. -->"
_ANSWER_CHARS = 4000
_READ_BYTES = 1_000_000
_LISTED = 50


class Report:
    """Keeps each task's section, so that a rewrite reads only the task that has changed."""

    def __init__(self, context: Context) -> None:
        self._context, self._sections = context, dict[str, str]()
        folder = context.ledger.project.reports(context.settings.reports_dir)
        self._path = os.path.join(folder, f"{context.file.name}.md")
        self.path: str | None = None
        """The report's path, if it could be written."""
        self._has_other_checks = False
        if os.path.isfile(self._path) and read_text(self._path, len(_STAMP)) != _STAMP:
            message = f"the report would overwrite {self._path}, which `run` didn't write"
            raise Refused(ErrorCode.IN_THE_WAY, message, start_afresh(context))

    def note(self, task: TaskResult, handle: Handle | None, turns: Sequence[Turn]) -> None:
        facts = list(_facts(task))
        if task.commit and handle and handle.task:
            check = json.loads(handle.task.options).get("check")
            if check != self._context.file.check:  # the file has been edited since
                facts.append(f"- It has passed {_code(check)}." if check else "- It had no check.")
                self._has_other_checks = True
        parts = [f"## {_code(task.name)}: {task.state}", "\n".join(facts)]
        if task.error:
            parts.append(_block(f"{task.error.code}: {task.error.message}"))
        secrets = known_secrets(handle) if handle else []
        if handle and (answer := mask_answer(self._answers(handle, turns), secrets)):
            parts.append(_block(without_middle(answer, _ANSWER_CHARS)))
        self._sections[task.handle] = mask_answer("\n\n".join(filter(None, parts)), secrets)

    def write(self, tasks: Sequence[TaskResult], cost_usd: float, why_it_ended: str = "") -> None:
        context, file = self._context, self._context.file
        cost = dollars(cost_usd, more=any(task.cost_partial for task in tasks))
        checked = "No check was run"
        if file.check:
            checked = f"Each task's commit has passed {_code(file.check)}"
        parts = [
            _STAMP,
            f"# {_code(file.name)}",
            f"{totals(tasks, _code(file.branch))}. The cost is {cost}.",
            f"{checked}, unless a task below says otherwise."
            if self._has_other_checks
            else f"{checked}.",
            f"The run ended early: {_code(why_it_ended)}" if why_it_ended else "",
            *(self._sections[task.handle] for task in tasks),
        ]
        project, folder = context.ledger.project, context.settings.reports_dir
        try:
            prepare_reports_folder(project, folder)
            ignore_report(self._path)
            secrets = secrets_of(context.caller.env)
            publish_text(self._path, "\n\n".join(filter(None, parts)) + "\n", secrets)
            self.path = self._path
        except OSError as error:
            self.path = None
            if all(one.code != WarningCode.REPORT_UNPUBLISHED for one in context.warnings):
                context.warn(WarningCode.REPORT_UNPUBLISHED, file_fault(error).message)

    def _answers(self, handle: Handle, turns: Iterable[Turn]) -> str:
        files, answers = HandleFiles(self._context.ledger.project, handle), []
        for turn in turns:
            with suppress(OSError):  # it has no answer, or `gc` has removed it
                answers.append(read_text(files.answer(turn.number), _READ_BYTES).strip())
        return "\n\n".join(filter(None, answers))


def totals(tasks: Sequence[TaskResult], branch: str) -> str:
    """Say how many tasks have landed, and how many are in each other state."""
    counts = Counter(task.state for task in tasks)
    landed = counts.pop(TaskState.LANDED, 0)
    others = ", ".join(f"{counts[state]} {state}" for state in TaskState if state in counts)
    words = f"{landed} of {plural(len(tasks), 'task')} landed on {branch}"
    return f"{words} ({others})" if others else words


def _facts(task: TaskResult) -> Iterable[str]:
    if task.blocked_by:
        yield f"- It waits for {_code(task.blocked_by)}."
    if task.commit:
        yield f"- Commit: {task.commit[:12]}"
    if task.changes:
        marks = {"added": " (new)", "deleted": " (deleted)"}
        files = [_code(one.path) + marks.get(one.status, "") for one in task.changes]
        yield f"- Files: {_some_of(files)}"
    if task.denied:
        yield f"- Denied tools: {_some_of([*map(_code, dict.fromkeys(task.denied))])}"
    if task.duration_s or task.cost_usd:
        cost, reworks = dollars(task.cost_usd, task.cost_partial), plural(task.reworks, "rework")
        yield f"- It took {duration(task.duration_s)}, {cost} and {reworks}."


def _some_of(items: Sequence[str]) -> str:
    rest = f" and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + rest


def _code(text: str) -> str:
    """Return inline code, between more backticks than the text has in a row."""
    line = " ".join(inert(text).splitlines())
    fence, space = _fence(line, 1), " " if "`" in line else ""
    return f"{fence}{space}{line}{space}{fence}"


def _block(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}text\n{inert(text)}\n{fence}"


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall(r"`+", text))])
