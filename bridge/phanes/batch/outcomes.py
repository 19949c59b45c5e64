"""Entering a turn's outcome in the journal, for a bridge turn and a recorded one alike."""

from collections.abc import Iterator
from dataclasses import replace

from bridge.lifecycle.reports import turn_result
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.states import TurnState
from bridge.phanes.batch import evidence, selffix, sizing
from bridge.phanes.batch.doubts import why_due_again
from bridge.phanes.batch.events import AFTER_REVIEW, REVIEWERS, Began, Ended, Role
from bridge.phanes.batch.journal import Journal
from bridge.phanes.batch.plan import Tier
from bridge.phanes.batch.report_file import Report, read_report
from bridge.phanes.batch.report_json import Recommendation
from bridge.phanes.batch.state import State
from bridge.store.rows import Turn
from bridge.util.text import one_line, replace_surrogates

FINDINGS_CHARS = 6000
_REMARK_CHARS = 300


def catch_up(batch: Journal) -> None:
    """Enter the bridge turns that have ended: their runner knows nothing of batches."""
    in_flight = batch.state.in_flight
    for turn in batch.ledger.batch_turns(batch.batch.id):
        if turn.id in in_flight and turn.state.ended:
            _end_bridge_turn(batch, in_flight[turn.id], turn)


def end_turn(batch: Journal, began: Began, ended: Ended, report: Report) -> None:
    """`ended` brings what is known of the turn besides its report."""
    passed, warnings = report.passed, [*ended.warnings, *_caveats(began.role, report)]
    if began.role in REVIEWERS:
        review = selffix.next_review(batch.state, began.role)
        fixes = selffix.fixes_of(batch.state, began.role, review)
        if fixes.breach:
            passed = dict.fromkeys(began.steps, False)
            message = f"{fixes.breach}, so the {began.role}'s review counts as fix_required"
            warnings.append(TurnWarning(WarningCode.SELF_FIX_EXCEEDED, message))
        elif fixes.seen:
            warnings += fixes.warnings
    advice, obstacle = report.recommendation, _why_not_taken(batch.state, began)
    if advice and obstacle and advice.steps != batch.state.size:
        message = f"the recommended size of {advice.steps} is not taken: {obstacle}"
        warnings.append(TurnWarning(WarningCode.RECOMMENDATION_IGNORED, message))
    project, path = batch.ledger.project, ended.report_path
    if batch.state.opened.in_phanes_project:
        path = evidence.own_file(project, report) or (path and project.shown(path))
    ended = replace(
        ended,
        passed=passed,
        failed_step=report.failed_step,
        report_path=path,
        remarks=[one_line(remark, _REMARK_CHARS) for remark in (*report.faults, *report.gaps)],
        warnings=warnings,
        assumed=report.unstated if began.role in AFTER_REVIEW else (),
        unverified=report.unverified,
        findings="" if all(passed.values()) else _excerpt(report.text),
    )
    batch.add(ended)
    if advice and not obstacle:
        _take_recommendation(batch, began, advice)


def _end_bridge_turn(batch: Journal, began: Began, turn: Turn) -> None:
    done = turn.state is TurnState.DONE
    answer = turn_result(batch.ledger, turn).result if done else None
    report = read_report(answer or "", began.role, began.steps)
    warnings = _weigh_changes(batch, began, turn, report)
    if not done:
        batch.add(Ended(turn.id, reported=False))
    elif doubt := why_due_again(batch, began, turn, report):
        remark = f"the {began.role} is due again, or `batch record` it with --outcome: {doubt}"
        remarks = [one_line(remark, _REMARK_CHARS)]
        batch.add(Ended(turn.id, reported=False, remarks=remarks, warnings=warnings))
    else:
        ended = Ended(
            turn.id, generation=turn.generation, report_path=turn.report_path, warnings=warnings
        )
        end_turn(batch, began, ended, report)


def _weigh_changes(batch: Journal, began: Began, turn: Turn, report: Report) -> list[TurnWarning]:
    """Enter a reviewer's own edits. Returns the warnings that the turn's changes call for."""
    if turn.changes is None or began.role not in (Role.EXECUTOR, *REVIEWERS):
        return []
    steps = [batch.state.progress[step].step for step in began.steps]
    changes = evidence.work_of(turn, steps, evidence.own_file(batch.ledger.project, report))
    if began.role is Role.EXECUTOR:
        return evidence.executor_warnings(changes, steps, evidence.is_shared(turn))
    if not changes:
        return []
    edited = evidence.edits(began, selffix.next_review(batch.state, began.role), changes)
    if not evidence.is_shared(turn):
        batch.add(edited)
        return []
    files = evidence.named(list(edited.files))
    breach = selffix.Fixes([edited], []).breach
    said = f"{files} changed during the review" + (f" ({breach})" if breach else "")
    return [TurnWarning(WarningCode.SELF_FIX_UNCERTAIN, said + evidence.UNCERTAIN)]


def _caveats(role: Role, report: Report) -> Iterator[TurnWarning]:
    if report.unstated and role in AFTER_REVIEW:
        message = f"the {role} of {', '.join(report.unstated)} has no report and no --outcome"
        yield TurnWarning(WarningCode.OUTCOME_ASSUMED, f"{message}, so a pass is assumed")
    if report.unverified:
        message = f"the {role} turn reports VISUAL: UNVERIFIED, a blocker in the receipt"
        yield TurnWarning(WarningCode.VISUAL_UNVERIFIED, message)


def _why_not_taken(state: State, began: Began) -> str | None:
    """Why a recommendation in this turn's report can't resize the batch."""
    first = state.opened.plan[0]
    if first.tier is Tier.T1 or first.id not in began.steps:
        return "only the planner's is taken"
    if state.resized:
        return "the size has been renegotiated once already"
    if state.failed or any(one.applied for one in state.steps):
        return "a step is applied or has failed"
    return None


def _take_recommendation(batch: Journal, began: Began, advice: Recommendation) -> None:
    by, reason = began.worker or Role.PRODUCER, one_line(advice.reason, _REMARK_CHARS)
    resized = sizing.renegotiate(batch.state, advice.steps, by, reason, batch.busy())
    batch.add(replace(resized, from_report=True))


def _excerpt(text: str) -> str:
    """Of a long report, the start and the end, where its findings and its verdicts are."""
    text, half = replace_surrogates(text).replace("\0", "").strip(), FINDINGS_CHARS // 2
    if len(text) <= FINDINGS_CHARS:
        return text
    return f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"
