"""What the files that a bridge turn changed say of its report."""

import os
import posixpath
from collections.abc import Sequence

from bridge.model.changes import Change
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.phanes.batch.events import Began, Edited
from bridge.phanes.batch.plan import Step, folded, is_within, unbounded_because
from bridge.phanes.batch.report_file import Report
from bridge.store.project import Project
from bridge.store.rows import Turn
from bridge.util.text import is_encodable

_NAMED = 5
_NOT_AN_EDIT = {"added": "adds the new file", "deleted": "deletes the file"}
UNCERTAIN = "; another turn wrote in the same folder meanwhile, so this may be its work"


def work_of(turn: Turn, steps: Sequence[Step], report_file: str | None) -> list[Change]:
    """The turn's changes with paths from the project, less its reports and diffs."""
    project = "/" + turn.changes_prefix
    changes = [
        change._replace(path=posixpath.relpath("/" + change.path, project))
        for change in turn.changes or ()
    ]
    listed = {path for step in steps for path in step.files}
    return [
        change
        for change in changes
        if folded(change.path) in listed or not _is_paperwork(change, report_file)
    ]


def own_file(project: Project, report: Report) -> str | None:
    """The file that the worker names as its report, from the project's root, if it is there."""
    if not report.own_path or not is_encodable(report.own_path):
        return None
    path = os.path.normpath(os.path.join(project.root, report.own_path.replace("\\", "/")))
    is_inside = project.shown(path) != path
    return project.shown(path) if is_inside and os.path.isfile(path) else None


def is_shared(turn: Turn) -> bool:
    return any(warning.code == WarningCode.SHARED_CHANGES for warning in turn.warnings)


def executor_warnings(
    changes: Sequence[Change], steps: Sequence[Step], shared: bool
) -> list[TurnWarning]:
    if any(map(unbounded_because, steps)):
        return []
    listed = {path for step in steps for path in step.files}
    outside = [change.path for change in changes if not is_within(folded(change.path), listed)]
    if not outside:
        return []
    message = f"the executor changed files outside its steps: {named(outside)}"
    return [TurnWarning(WarningCode.OUTSIDE_STEPS, message + UNCERTAIN if shared else message)]


def edits(began: Began, review: int, changes: Sequence[Change]) -> Edited:
    lines = {change.path: (change.added or 0) + (change.removed or 0) for change in changes}
    beyond = next(filter(None, map(_beyond_editing, changes)), None)
    return Edited(began.turn_id, began.role, began.steps, review, lines, beyond)


def named(paths: Sequence[str]) -> str:
    first = ", ".join(paths[:_NAMED])
    return f"{first} and {len(paths) - _NAMED} more" if len(paths) > _NAMED else first


def _is_paperwork(change: Change, report_file: str | None) -> bool:
    """A Phanes worker saves its report in `reports/`, and a reviewer the diff of its own fix."""
    is_new_paper = change.path.startswith("reports/") or change.path.endswith(".diff")
    return change.path == report_file or (change.status == "added" and is_new_paper)


def _beyond_editing(change: Change) -> str | None:
    if change.status in _NOT_AN_EDIT:
        return f"{_NOT_AN_EDIT[change.status]} {change.path}"
    return f"changes the binary file {change.path}" if change.added is None else None
