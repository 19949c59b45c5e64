"""The usual hint for each way in which a turn can fail, and the faults with hints of their own."""

import math

from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.model.hints import Hint, advise
from bridge.util.formatting import dollars

_DAY_S = 86_400
LEAVE_THE_LOOP = "You are repeating a call with the same result. Try another way or report."
RAISE_PROJECT_BUDGET = "raise the setting budget, or wait until older spend is over 24 hours old"
RAISE_RUN_BUDGET = "raise `budget` in the task file or the settings"
_SHORTER = "That reply was too long. Write the bulk to files, in parts, and answer briefly."


def hint(code: ErrorCode, handle: str, timeout: float = 3600.0) -> Hint:
    """Return the default hint for an error code. `timeout` is the turn's time limit."""
    more_time = f"{math.ceil(timeout * 2 / 60)}m" if timeout < _DAY_S else "forever"
    retry, why, close = ["retry", handle], ["why", handle], ["close", handle]
    if_mistyped = "for a mistyped option, run {} and spawn it again"
    hints = {
        ErrorCode.AGENT_MISSING: advise(
            "restore the agent's file, then run {}; " + if_mistyped, retry, close
        ),
        ErrorCode.API_ERROR: advise("once the API error is resolved, run {}", retry),
        ErrorCode.AUTH: advise("log in to claude or correct its API key, then run {}", retry),
        ErrorCode.BLOCKED: advise("change the hook that blocks the prompt, then run {}", retry),
        ErrorCode.BUDGET: advise(f"{RAISE_PROJECT_BUDGET}; then run {{}}", retry),
        ErrorCode.CHECK_FAILED: advise(
            "run {} to check again and let it go on, or {}", retry, ["resume", handle, "ADVICE"]
        ),
        ErrorCode.CLAUDE_ERROR: advise("run {} for the evidence, then {}", why, retry),
        ErrorCode.HALTED: advise("when the hook will let it go on, run {}", retry),
        ErrorCode.NO_STRUCTURED_OUTPUT: advise("run {} to ask again", retry),
        ErrorCode.OUTPUT_LIMIT: advise("run {}", ["resume", handle, _SHORTER, "--wait"]),
        ErrorCode.REFUSED: advise("run {}, then reword the prompt", ["recycle", handle]),
        ErrorCode.INTERRUPTED: advise("run {} to let it go on", retry),
        ErrorCode.LAUNCH_FAILED: advise(
            "run {}, then {}; " + if_mistyped, ["doctor"], retry, close
        ),
        ErrorCode.LOOP: advise("run {}", ["resume", handle, LEAVE_THE_LOOP, "--wait"]),
        ErrorCode.MAX_TURNS: advise("run {} to let it go on", retry),
        ErrorCode.NO_RESULT: advise("run {} for the evidence, then {}", why, retry),
        ErrorCode.RESTRICTION_LOST: advise("correct that, then run {}", retry),
        ErrorCode.STOPPED: advise("run {} to queue it again", retry),
        ErrorCode.TIMEOUT: advise("run {} to give it more time", [*retry, "--timeout", more_time]),
        ErrorCode.USAGE_LIMIT: advise("once the limit resets or credit is added, run {}", retry),
        ErrorCode.WORKER_BLOCKED: advise("answer it with {}", ["resume", handle, "ANSWER"]),
    }
    return hints.get(code) or advise("run {}", retry)


def budget_fault(
    handle: str, spent: float, max_cost: float | None, then_retry: bool
) -> Fault | None:
    """Return a budget fault if the handle has spent its `max_cost`, or else None."""
    if max_cost is None or spent < max_cost:
        return None
    message = f"{handle} has spent {dollars(spent)} of its {dollars(max_cost)}"
    return Fault(ErrorCode.BUDGET, message, hint=raise_budget(handle, spent + max_cost, then_retry))


def budget_hint(
    handle: str, spent: float, max_cost: float | None, is_a_task: bool, project_budget: float | None
) -> Hint:
    """Return the hint for a turn that a budget has ended. It names the budget to raise."""
    if max_cost and (spent >= max_cost or not (is_a_task or project_budget)):
        return raise_budget(handle, spent + max_cost, then_retry=True)
    if is_a_task:
        return Hint(f"{RAISE_RUN_BUDGET}, and repeat the run")
    return hint(ErrorCode.BUDGET, handle)


def unavailable_fault(handle: str, cause: str) -> Fault:
    """Return the fault for a model, plugin or MCP server that a worker can't have."""
    advice = advise("correct that, or give another with `set`; then run {}", ["retry", handle])
    return Fault(ErrorCode.OPTION_UNAVAILABLE, cause, hint=advice)


def correct_flag(handle: str, flag: str) -> Hint:
    """Return the hint for a flag that `claude` doesn't know."""
    words = "run {}, with the right flag after a `--`, then {}; or run {} and spawn it again"
    return advise(words, ["set", handle, "--drop", flag], ["retry", handle], ["close", handle])


def raise_budget(handle: str, enough: float, then_retry: bool) -> Hint:
    """Return the hint to raise a handle's `max_cost` to `enough`."""
    more = ["set", handle, "--max-cost", f"{math.ceil(enough * 100) / 100:.2f}"]
    if then_retry:
        return advise("if it may spend more, run {}, then {}", more, ["retry", handle])
    return advise("if it may spend more, run {} first", more)
