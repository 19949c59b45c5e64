"""`batch record`: a turn that ran inside the orchestrator's own session."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bridge.callers.caller import Caller
from bridge.lifecycle.publishing import publish_text
from bridge.model import parsing
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import InvalidInput
from bridge.model.hints import Hint, advise, to_run
from bridge.phanes.batch import access, chains, elevation, outcomes, record_lines
from bridge.phanes.batch.commands import arguments
from bridge.phanes.batch.documents import step_named
from bridge.phanes.batch.events import CHECKS, MUST_STATE_OUTCOME, Began, Ended, Role
from bridge.phanes.batch.journal import Journal
from bridge.phanes.batch.report_file import NO_STEP, Given, Report, read_report
from bridge.phanes.batch.view import View
from bridge.prompts import fill
from bridge.rules.digest import MAX_CHARS, MAX_LINES
from bridge.rules.masking import secrets_of
from bridge.store.files import read_input, set_aside
from bridge.store.templates import template


class _Call(NamedTuple):
    role: Role
    steps: list[str]
    worker: str | None
    file: str | None

    def command(self, *more: str) -> list[str]:
        words = ["batch", "record", self.role, "--steps", ",".join(self.steps)]
        if self.worker:
            words += ["--agent", self.worker]
        if self.file:
            words += ["-f", self.file]
        return [*words, *more]


def record_turn(
    caller: Caller,
    role: str,
    steps: str | Sequence[str] | None,
    agent: str | None,
    file: str | os.PathLike[str] | None,
    outcome: str | None = None,
    failed_step: str | None = None,
) -> View:
    part, ids = arguments.role(role), arguments.steps(steps)
    worker = arguments.words("--agent", agent).lower() if agent is not None else None
    name = parsing.checked("--file", file, parsing.words) if file is not None else None
    text = (
        read_input(os.path.join(caller.cwd, name), "the report", ErrorCode.BAD_REPORT)
        if name
        else ""
    )
    with access.reading(caller) as batch:  # so that the report is read outside the write lock
        call = _Call(part, chains.check_turn(batch.state, part, ids, worker), worker, name)
        strict = batch.state.opened.strict
    given = _given(call, outcome, failed_step)
    report = _report(call, text, given, strict)

    def enter(batch: Journal) -> list[TurnWarning]:
        chains.check_turn(batch.state, part, call.steps, worker)
        effort = batch.state.opened.baseline
        if elevation.covers(batch.state, {worker or part, part}, call.steps):
            effort = elevation.elevated_level(batch.state)
        began = Began(part, call.steps, worker, effort)
        batch.add(began)
        if part in (Role.PRODUCER, Role.SCOUT) and given.outcome == "fail":
            batch.add(Ended(None, reported=False, remarks=[f"a failed {part} turn doesn't count"]))
            return []
        copy = _keep_copy(batch, part, text, caller.env) if name else None
        outcomes.end_turn(batch, began, Ended(None, report_path=copy), report)
        return _retire_notice(batch, worker) if worker else []

    return access.change(caller, enter)


def _given(call: _Call, outcome: str | None, failed_step: str | None) -> Given:
    if outcome is not None:
        outcome = parsing.checked("--outcome", outcome, parsing.one_of(["pass", "fail"]))
    if failed_step is None:
        return Given(outcome)
    step = step_named(arguments.words("--failed-step", failed_step), call.steps)
    if step not in call.steps:
        if step.lower() in NO_STEP:
            return Given(outcome or "pass")
        message = f"--failed-step is {step!r}, which is no step of this turn"
        raise InvalidInput(ErrorCode.BAD_OPTION, message, _to_state_outcome(call))
    if outcome == "pass":
        message = "--outcome pass and --failed-step contradict each other"
        raise InvalidInput(ErrorCode.BAD_OPTION, message, _to_state_outcome(call))
    return Given("fail", step)


def _report(call: _Call, text: str, given: Given, strict: bool) -> Report:
    """Raises InvalidInput unless the report and the options together give a clear outcome."""
    if call.role is Role.SECURITY and not call.file:
        message = "a step has one security review, so it is not recorded without its report"
        raise InvalidInput(ErrorCode.BAD_REPORT, message, "add -f and the path of its report")
    report = read_report(text, call.role, call.steps, given)
    if report.faults:
        hint = Hint("correct the report, and record it again")
        raise InvalidInput(
            ErrorCode.BAD_REPORT, f"the report {call.file}: {report.faults[0]}", hint
        )
    if given.outcome == "pass" and report.failing:
        message = f"--outcome is pass, but the report fails step {report.failing[0]}"
        raise InvalidInput(ErrorCode.BAD_REPORT, message, to_run(*call.command()))
    if given.outcome == "fail" and call.role is Role.EXECUTOR and not report.failed_step:
        if len(call.steps) > 1:
            message = "the steps before an executor's failed one stay applied, so name that one"
            ways = _ways_to_fail(call)
            raise InvalidInput(ErrorCode.BAD_OPTION, message, advise(f"run {_one_of(ways)}", *ways))
        report.failed_step = call.steps[0]
    if report.unstated and (strict or (call.file and call.role in MUST_STATE_OUTCOME)):
        steps = ", ".join(report.unstated)
        message = f"nothing states the {call.role}'s outcome for {steps}"
        if strict:
            message = f"the batch is strict, and {message}"
        hint = _to_state_outcome(call)
        if call.role in CHECKS and report.failing:
            named = call.command("--failed-step", report.failing[0])
            hint = advise("run {} if its other steps passed", named)
        raise InvalidInput(ErrorCode.OUTCOME_UNSTATED, message, hint)
    return report


def _to_state_outcome(call: _Call) -> Hint:
    failing = _ways_to_fail(call)
    words = f"run {{}} if it passed, and if not, {_one_of(failing)}"
    return advise(words, call.command("--outcome", "pass"), *failing)


def _ways_to_fail(call: _Call) -> list[list[str]]:
    if call.role is Role.EXECUTOR and len(call.steps) > 1:
        return [call.command("--failed-step", step) for step in call.steps]
    return [call.command("--outcome", "fail")]


def _one_of(commands: list[list[str]]) -> str:
    return " or ".join("{}" for _ in commands)


def _keep_copy(batch: Journal, role: Role, text: str, env: Mapping[str, str]) -> str:
    """Callers write each report to the same file."""
    path = f"{batch.folder}/{len(batch.state.turns) + 1}-{role}.md"
    set_aside(path)
    publish_text(path, text, secrets_of(env))
    return path


def _retire_notice(batch: Journal, worker: str) -> list[TurnWarning]:
    limit = batch.state.opened.max_resumes
    if record_lines.own_session_resumes(batch.state, worker) < limit:
        return []
    request = template(batch.ledger.project, "digest-request")
    notice = fill(request, max_lines=MAX_LINES, max_chars=MAX_CHARS)
    said = f"{worker} has had {limit} resumes and must retire. Send it this notice: {notice}"
    return [TurnWarning(WarningCode.RETIRE_NOTICE, said)]
