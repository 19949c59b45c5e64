"""Closing a batch: the conditions, and the receipt."""

from collections.abc import Iterator, Mapping
from typing import Any

from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.model.hints import advise, to_run
from bridge.phanes.batch import advice, triggers
from bridge.phanes.batch.chains import unfinished
from bridge.phanes.batch.events import Closed
from bridge.phanes.batch.state import Progress, State


def close(
    state: State, early: bool, summary: str | None, busy: bool, unmerged: Mapping[str, str]
) -> Closed:
    """Return the closing event. `unmerged` maps a step to the handle whose worktree holds it."""
    if busy or state.in_flight:
        message = "a batch can't close with a turn in flight"
        raise Refused(ErrorCode.TURN_IN_FLIGHT, message, to_run("wait"))
    if pending := triggers.undisposed(state):
        step, letter = pending[0]
        message = f"trigger {step}/{letter} ({triggers.MEANINGS[letter]}) has no disposition"
        raise Refused(ErrorCode.TRIGGER_UNDISPOSED, message, advice.to_dispose(state, step, letter))
    again = ["batch", "close", "--early"] + (["--summary", summary] if summary else [])
    if (left := unfinished(state)) and not early and not state.failed:
        hint = advise("run {} to see what is due, or {} to leave it", ["batch", "next"], again)
        raise Refused(
            ErrorCode.CHAIN_UNFINISHED, f"the chain of step {left[0]} is unfinished", hint
        )
    if unmerged and not early:
        step, handle = next(iter(unmerged.items()))
        message = f"step {step} was applied in the worktree of {handle}, which is not merged"
        hint = advise("run {} first, or {} to fail the step", ["merge", handle], again)
        raise Refused(ErrorCode.UNMERGED, message, hint)
    return Closed(summary, list(unmerged))


def receipt(state: State) -> dict[str, Any]:
    completed, failed = state.completed, _failed(state)
    summary = state.closed.summary if state.closed else None
    latest = completed[-1] if completed else "none"
    if state.opened.in_phanes_project:
        latest = f"{summary}, {_outcome(state)}" if summary else _outcome(state)
    pending = (step.id for step in state.opened.plan if step.id not in completed)
    return {
        "steps_completed": completed,
        "verdict": "pass" if completed and not failed else "fail",
        "failed_step": failed.step.id if failed else "none",
        "ss_written": summary or "none",
        "report_paths": [ended.report_path for _, ended in state.turns if ended.report_path],
        "register_lines": {
            "latest": latest,
            "next": next(pending, "done"),
            "blockers": "; ".join(_blockers(state)) or "none",
        },
    }


def _failed(state: State) -> Progress | None:
    """The step at which the batch failed, or else the first with a fix_required outstanding."""
    return state.failed or next((one for one in state.steps if one.sent_back_by), None)


def _outcome(state: State) -> str:
    said = f"completed {', '.join(state.completed) or 'no step'}"
    if failed := _failed(state):
        return f"{said}; failed at {failed.step.id}"
    if left := unfinished(state):
        return f"{said}; closed before the end of {', '.join(left)}"
    return said


def _blockers(state: State) -> Iterator[str]:
    for progress in state.steps:
        if progress.failure:
            yield f"{progress.step.id}: {progress.failure}"
    for step in unfinished(state):
        yield f"{step}: closed before its {state.progress[step].ready[0]}"
    for progress in state.steps:
        yield from (f"{progress.step.id}: {caveat}" for caveat in progress.caveats)
