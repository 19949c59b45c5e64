"""Decides whether an invocation succeeded or failed, from the output that it wrote.

Neither the exit code nor `subtype` is reliable for this. An invocation succeeds only if the model
is known to have ended it, so an unknown kind of ending is a fault.
"""

import re

from bridge.claude.config.agent_files import ran_without_agent
from bridge.claude.outcome import usage_limits
from bridge.claude.outcome.answer import CUT_OFF, AnswerTracker
from bridge.claude.outcome.api_errors import NO_SESSION, api_fault, usage_limit
from bridge.claude.outcome.result import Result
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.util.text import one_line

_REFUSED_TO_START = (
    r"(?im)^error(?::| processing) |^--[\w-]+ .*\b(?:cannot|can only|requires)\b"
    r"|^(?:/usr/bin/)?env: "
)
# Some versions report no reason, hence "". `stop_hook_prevented` comes only after the answer.
_OWN_ENDINGS = ("completed", "stop_hook_prevented", "")
_OWN_STOPS = ("end_turn", "stop_sequence", "")
_BY_SUBTYPE = {
    "error_max_turns": ErrorCode.MAX_TURNS,
    "error_max_budget_usd": ErrorCode.BUDGET,
    "error_max_structured_output_retries": ErrorCode.NO_STRUCTURED_OUTPUT,
}
MESSAGE_WIDTH = 400
_INTERRUPTED = Fault(
    ErrorCode.INTERRUPTED, "claude was interrupted by a signal from another program"
)


def fault_of(
    result: Result | None,
    stderr: str,
    resumed: bool,
    now: float,
    tracker: AnswerTracker | None = None,
) -> Fault | None:
    """Return the fault that kept the invocation from answering, or None if it answered."""
    tracker = tracker or AnswerTracker()
    if ran_without_agent(stderr):
        return Fault(ErrorCode.AGENT_MISSING, f"claude did not load the agent: {end_of(stderr)}")
    if "sandbox required but unavailable" in stderr and not tracker.took_prompt:
        return Fault(ErrorCode.RESTRICTION_LOST, f"its sandbox can't start: {end_of(stderr)}")
    if result is None:
        return _without_result(stderr, resumed, now, tracker)
    if is_over_budget(result) and tracker.finished and not tracker.halted_at_work:
        return None
    if result.failed:
        return _failure(result, resumed, now)
    if result.num_turns == 0:
        said = f": {one_line(result.result, MESSAGE_WIDTH)}" if result.result else ""
        return Fault(ErrorCode.BLOCKED, f"the prompt never reached the model{said}")
    return _cut_short(result, tracker)


def is_over_budget(result: Result) -> bool:
    return result.subtype == "error_max_budget_usd"


def end_of(stderr: str) -> str:
    """Return the end of stderr as one line that is short enough for a message."""
    line = " ".join(stderr.split())
    return line if len(line) <= MESSAGE_WIDTH else "…" + line[-MESSAGE_WIDTH:]


def _without_result(stderr: str, resumed: bool, now: float, tracker: AnswerTracker) -> Fault:
    if NO_SESSION in stderr:
        return Fault(ErrorCode.NO_RESULT, end_of(stderr), session_lost=resumed)
    if usage_limits.is_usage_limit(last := stderr.rpartition("\n")[2]):
        return usage_limit(last, now)
    if not tracker.took_prompt and re.search(_REFUSED_TO_START, stderr):
        flag = re.search(r"unknown option '--([\w-]+)", stderr)
        message = f"claude refused to start: {end_of(stderr)}"
        return Fault(ErrorCode.LAUNCH_FAILED, message, unknown_flag=flag[1] if flag else None)
    said = f"; its stderr ends: {end_of(stderr)}" if stderr else ""
    return Fault(ErrorCode.NO_RESULT, f"claude ended without a whole result{said}")


def _failure(result: Result, resumed: bool, now: float) -> Fault:
    said = "; ".join(filter(None, [result.result, *result.errors]))
    text = one_line(said, MESSAGE_WIDTH) or f"claude reported an error ({result.subtype[:80]})"
    if result.subtype in _BY_SUBTYPE:
        return Fault(_BY_SUBTYPE[result.subtype], text)
    if result.terminal_reason.startswith("aborted"):
        return _INTERRUPTED
    unknown = Fault(ErrorCode.BLOCKED if result.num_turns == 0 else ErrorCode.CLAUDE_ERROR, text)
    return api_fault(result, text, resumed, now) or unknown


def _cut_short(result: Result, tracker: AnswerTracker) -> Fault | None:
    """Return the fault of a result that claims success but was cut short, or None."""
    ending, stop = result.terminal_reason, result.stop_reason
    if ending == "hook_stopped" or tracker.halted_at_work:
        return Fault(
            ErrorCode.HALTED, f"a hook halted the turn: {tracker.halt or 'it gave no reason'}"
        )
    if ending == "tool_deferred":
        return Fault(ErrorCode.HALTED, "a hook deferred a tool call, which has not run")
    if ending.startswith("aborted"):
        return _INTERRUPTED
    if stop == "refusal":
        return Fault(ErrorCode.REFUSED, "the model refused the request")
    if stop in CUT_OFF:
        return Fault(ErrorCode.OUTPUT_LIMIT, f"the last reply was cut off ({stop})")
    if ending and not stop and tracker.broke_off:
        return Fault(ErrorCode.API_ERROR, "the last reply broke off before the API had ended it")
    by_tool = stop == "tool_use" and (result.structured_output is not None or tracker.sent_message)
    if ending in _OWN_ENDINGS and (stop in _OWN_STOPS or by_tool):
        return None
    how = one_line(", ".join(filter(None, [ending, stop])), 160)
    return Fault(
        ErrorCode.CLAUDE_ERROR, f"claude ended in a way that is not known to be an answer ({how})"
    )
