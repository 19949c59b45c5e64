"""What a report says of each step. Only a statement that plainly says so passes one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bridge.phanes.batch.documents import step_named
from bridge.phanes.batch.events import REVIEWERS, Role
from bridge.phanes.batch.report_json import Recommendation, ReportJson, read_verdicts
from bridge.phanes.batch.report_lines import Statements, own_words, statements

_KEYS = {
    Role.CRITIC: ["verdicts"],
    Role.SECURITY: ["verdicts"],
    Role.EXECUTOR: ["failed_step"],
    Role.VISUAL: ["failed_step", "verdicts"],
    Role.VERIFIER: ["failed_step", "verdicts"],
}
NO_STEP = ("none", "null", "n/a")


class Given(NamedTuple):
    """What the orchestrator says of the turn, with `--outcome` and `--failed-step`."""

    outcome: str | None = None
    failed_step: str | None = None


NOTHING_GIVEN = Given()


@dataclass
class Report:
    text: str
    own_path: str | None = None
    """The file in which the worker says that it has put its full report."""
    passed: dict[str, bool] = field(default_factory=dict)
    failed_step: str | None = None
    unstated: list[str] = field(default_factory=list)
    """The steps whose outcome is stated nowhere."""
    unverified: bool = False
    goes_on_after_pass: bool = False
    """True if it passes a step, and its last words are not that verdict."""
    recommendation: Recommendation | None = None
    gaps: list[str] = field(default_factory=list)
    """What a reviewer has left out, and so counts as fix_required, or has said to no effect."""
    faults: list[str] = field(default_factory=list)
    """What is there, but can't be understood."""

    @property
    def failing(self) -> list[str]:
        """The steps that are stated to have failed."""
        if self.failed_step:
            return [self.failed_step]
        return [step for step, passed in self.passed.items() if not passed]


def read_report(
    text: str, role: Role, steps: Sequence[str], given: Given = NOTHING_GIVEN
) -> Report:
    own = own_words(text)
    json = ReportJson(own)
    report = Report(text, json.report_path)
    if role is Role.PRODUCER:
        try:
            report.recommendation = json.recommendation()
        except ValueError as fault:
            report.faults.append(str(fault))
    if role not in _KEYS:
        return report

    data = _take_json(report, json, role, steps, given)
    lines = statements(own, steps, role is Role.VISUAL)
    report.unverified = lines.unverified and role not in REVIEWERS
    stated_otherwise = bool(report.passed or "failed_step" in data or given.outcome)
    fails = json.hands_back or lines.fails or (lines.may_fail and not stated_otherwise)
    if (fails or given.outcome == "fail") and not report.failing:
        report.passed, report.gaps = dict.fromkeys(steps, False), []
    elif given.outcome == "pass":
        report.passed = {step: report.passed.get(step, True) for step in steps}
        report.gaps = []
    if role in REVIEWERS:
        report.unstated = [] if data or report.passed else list(steps)
        report.passed = {step: report.passed.get(step, False) for step in steps}
    elif not (report.failed_step or "failed_step" in data or _covers_all(lines, role, fails)):
        report.unstated = [step for step in steps if step not in report.passed]
    if any(report.passed.values()) or not (report.failing or report.unverified):
        last = json.last_line_after(_KEYS[role] + ["verdicts"])
        report.goes_on_after_pass = bool(last) and not _states_outcome(last, steps, role)
    return report


def _states_outcome(line: str, steps: Sequence[str], role: Role) -> bool:
    said = statements(line, steps, role is Role.VISUAL)
    return said.passes or said.fails or said.unverified


def _take_json(
    report: Report, json: ReportJson, role: Role, steps: Sequence[str], given: Given
) -> dict[str, Any]:
    """Returns the keys that count as the worker's own statement."""
    try:
        data, may_be_quoted = json.last_with(_KEYS[role])
    except ValueError as fault:
        report.faults.append(str(fault))
        data, may_be_quoted = {}, False
    # The other role's key counts only in the closing object. An earlier one would be quoted.
    if role is Role.EXECUTOR and "verdicts" in json.closing:
        data["verdicts"], may_be_quoted = json.closing["verdicts"], False
    if role in REVIEWERS and data and "failed_step" in json.closing:
        data["failed_step"] = json.closing["failed_step"]
    _take_steps(report, data, role, steps, given)
    if may_be_quoted and role not in REVIEWERS and not report.failing:
        data, report.passed = {}, {}
    return data


def _take_steps(
    report: Report, data: dict[str, Any], role: Role, steps: Sequence[str], given: Given
) -> None:
    """Take what is said of single steps: the verdicts, and the step that failed."""
    verdicts = read_verdicts(data.get("verdicts"), steps, owed=role in REVIEWERS)
    report.passed, report.gaps = verdicts.passed, verdicts.gaps
    report.faults += verdicts.faults
    named = str(data.get("failed_step")).strip()
    if step_named(named, steps) in steps:
        report.failed_step = step_named(named, steps)
    elif data.get("failed_step") and named.lower() not in NO_STEP:
        report.faults.append(f"failed_step: {named[:80]!r} is none of {', '.join(steps)}")
        report.passed = {}
    if given.failed_step and report.failed_step not in (None, given.failed_step):
        report.faults.append(f"its failed_step is {report.failed_step}, not {given.failed_step}")
    report.failed_step = report.failed_step or given.failed_step
    if report.failed_step and role is not Role.EXECUTOR:
        report.passed[report.failed_step] = False


def _covers_all(lines: Statements, role: Role, fails: bool) -> bool:
    """Whether one line gives the outcome of every step. Unverified is a visual check's to give."""
    return not fails and (lines.passes or (lines.unverified and role is Role.VISUAL))
