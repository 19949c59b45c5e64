"""Works out how a call of `run` has ended: its exit code, its error and the caller's next step."""

from collections.abc import Sequence
from typing import NamedTuple

from bridge.model.codes import ErrorCode
from bridge.model.endings import TurnError
from bridge.model.errors import Exit, combined_exit
from bridge.model.hints import advise, to_run
from bridge.model.tasks import TaskResult, TaskState
from bridge.model.tool_calls import ToolRequest
from bridge.rules.ending_hints import RAISE_RUN_BUDGET
from bridge.rules.task_plan import Phase, Standings
from bridge.runs.context import Context

_EXITS = {
    ErrorCode.USAGE_LIMIT: Exit.USAGE_LIMIT,
    ErrorCode.BUDGET: Exit.REFUSED,
    ErrorCode.BRANCH_IN_USE: Exit.REFUSED,
    ErrorCode.BRANCH_LOST: Exit.REFUSED,
}
_CURES = {
    ErrorCode.USAGE_LIMIT: "once the limit resets or credit is added, run {}",
    ErrorCode.AUTH: "log in to claude or correct its API key, then run {}",
    ErrorCode.API_ERROR: "once the API works again, run {}",
    ErrorCode.BUDGET: f"{RAISE_RUN_BUDGET}, then run {{}}",
}


class Ending(NamedTuple):
    exit_code: Exit
    error: TurnError | None = None
    hint: str | None = None


def outage(
    context: Context, code: ErrorCode, message: str, resets_at: str | None = None
) -> TurnError:
    """Return the error that keeps further tasks from starting."""
    hint = context.ledger.project.worded(advise(_CURES[code], context.again))
    return TurnError(code, message, hint, resets_at)


def stopped(context: Context) -> Ending:
    hint = context.ledger.project.worded(advise("run {} to go on", context.again))
    message = "the run was told to end, and has stopped its workers"
    return Ending(Exit.FAILED, TurnError(ErrorCode.STOPPED, message, hint), hint)


def still_running(context: Context) -> Ending:
    words = "its workers go on, but nothing more starts or lands until you run {}"
    return Ending(Exit.RUNNING, hint=context.ledger.project.worded(advise(words, context.again)))


def ending_of(
    context: Context,
    standings: Standings,
    tasks: Sequence[TaskResult],
    obstacles: Sequence[TurnError],
    requests: Sequence[ToolRequest],
    ran_out: bool,
) -> Ending:
    """`ran_out` is true if `--wait-for` has ended the call."""
    worded = context.ledger.project.worded
    is_lost = any(one.code == ErrorCode.BRANCH_LOST for one in obstacles)
    if all(one.has_succeeded for one in standings.values()) and not is_lost:
        return Ending(Exit.OK)
    exit_code = combined_exit([Exit.FAILED, *map(_exit_for, obstacles)])
    error = next((one for one in obstacles if _exit_for(one) is exit_code), None)
    if requests:
        hint = f"{worded(requests[0].hint())}; then {worded(to_run(*context.again))}"
        return Ending(Exit.NEEDS_DECISION, error, hint)
    if ran_out or any(one.state is TaskState.RUNNING for one in tasks):
        return still_running(context)._replace(error=error)
    if error:
        return Ending(exit_code, error, error.hint)
    failed = [
        one
        for one in tasks
        if standings[one.handle].phase in (Phase.FAILED, Phase.UNCHANGED)
        if not standings[one.handle].has_succeeded
    ]
    if not failed:
        return Ending(exit_code, hint=worded(advise("run {} to go on", context.again)))
    return Ending(exit_code, hint=_after_a_failure(context, failed[0]))


def _after_a_failure(context: Context, task: TaskResult) -> str:
    """Point to `why` only if it knows the cause. The run's own errors are in no turn."""
    ledger, retry = context.ledger, [*context.again, "--retry"]
    handle = ledger.find_handle(task.handle)
    turn = ledger.last_ended(handle.id) if handle else None
    if task.error is None or (turn and turn.error and turn.error.code == task.error.code):
        return ledger.project.worded(advise("run {}, or {}", ["why", task.handle], retry))
    hint = task.error.hint or "correct that"
    return hint if "--retry" in hint else f"{hint}; then {ledger.project.worded(to_run(*retry))}"


def _exit_for(obstacle: TurnError) -> Exit:
    return _EXITS.get(obstacle.code, Exit.FAILED)
