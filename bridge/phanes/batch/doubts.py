"""Decides whether a finished bridge turn can be counted, or is due again."""

from collections.abc import Sequence

from bridge.invocation.live_progress import progress_of
from bridge.model.codes import WarningCode
from bridge.phanes.batch import evidence
from bridge.phanes.batch.events import CHECKS, MUST_STATE_OUTCOME, Began, Role
from bridge.phanes.batch.journal import Journal
from bridge.phanes.batch.plan import folded, is_within, unbounded_because
from bridge.phanes.batch.report_file import Report
from bridge.phanes.batch.state import Progress
from bridge.store.reader import Reader
from bridge.store.rows import Turn


def why_due_again(batch: Journal, began: Began, turn: Turn, report: Report) -> str | None:
    """Return why the turn can't be counted, or None if it can.

    Outside a strict batch, a critic's unclear review counts, as fix_required.
    """
    role = began.role
    if role in MUST_STATE_OUTCOME or (role is Role.CRITIC and batch.state.opened.strict):
        if report.faults:
            return report.faults[0]
        if denial := _denial(role, turn, report):
            return denial
        if report.unstated:
            return f"its answer states no outcome for {', '.join(report.unstated)}"
    if report.goes_on_after_pass:
        return "its answer goes on after its pass, so the pass may be a quotation"
    if role is Role.EXECUTOR:
        claimed = [batch.state.progress[step] for step in _claimed(began.steps, report)]
        if idle := [one.step.id for one in claimed if _left_alone(batch, one, turn, report)]:
            return f"it reports success, but changed no file of {', '.join(idle)}"
    return None


def _denial(role: Role, turn: Turn, report: Report) -> str | None:
    """Return the warning about a denied call, if that call may have decided the outcome."""
    lacked_permission = bool(turn.remedy)
    if role is Role.EXECUTOR:
        matters = bool(report.failing) or (lacked_permission and not turn.changes)
    else:
        matters = role in CHECKS and lacked_permission and not report.unverified
    denials = (one.message for one in turn.warnings if one.code == WarningCode.PERMISSION_DENIED)
    return next(denials, None) if matters or report.unstated else None


def _claimed(steps: Sequence[str], report: Report) -> list[str]:
    """Return the steps that an executor's report says were applied."""
    before_failure = steps[: steps.index(report.failed_step)] if report.failed_step else steps
    return [step for step in before_failure if report.passed.get(step, True)]


def _left_alone(batch: Journal, progress: Progress, turn: Turn, report: Report) -> bool:
    """True if it is certain that neither this turn nor an uncounted one before it did the step."""
    ledger, step = batch.ledger, progress.step
    earlier = [ledger.turn_by_id(one) for one in progress.uncounted if one != turn.id]
    # After a denied edit, some of the work was still to do.
    was_blocked = earlier and any("file_path" in call.input for call in earlier[-1].denied)
    if was_blocked and turn.changes is not None and not turn.changes:
        return True
    paths = []
    for one in (*earlier, turn):
        if one.changes is None and _may_have_written(ledger, one):
            return False
        work = evidence.work_of(one, [step], evidence.own_file(ledger.project, report))
        paths += [folded(change.path) for change in work]
    # A check sends back all its steps together, so their rework need not change each of them.
    if unbounded_because(step) or progress.executed:
        return not paths
    return not any(is_within(path, set(step.files)) for path in paths)


def _may_have_written(ledger: Reader, turn: Turn) -> bool:
    """Without git, only a whole transcript with no writing tool shows that nothing changed."""
    invocation = ledger.last_invocation(turn)
    if invocation is None or turn.launches > 1:
        return turn.launches > 0
    progress = progress_of(ledger, invocation)
    return progress.may_have_written or not progress.answered
