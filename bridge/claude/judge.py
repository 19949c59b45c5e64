"""How an invocation ended, judged from what it wrote: neither exit code nor `subtype` tells."""

import re

from bridge.claude import limits
from bridge.claude.agents import ran_without_agent
from bridge.claude.entries import field
from bridge.claude.result import Result
from bridge.rules.endings import Code, Fault, TurnWarning
from bridge.rules.figures import iso_utc
from bridge.rules.text import one_line

_NO_SESSION = "No conversation found with session ID"
_AUTH = r"not logged in|please run /login|invalid api key|failed to authenticate|oauth token"
_TOO_LONG = r"prompt is too long|request too large"
_MESSAGE_WIDTH = 400


def fault_of(result: Result | None, stderr: str, resumed: bool, now: float) -> Fault | None:
    """Why there is no answer, or None if there is one."""
    if ran_without_agent(stderr):
        return Fault(Code.AGENT_MISSING, f"claude did not load the agent: {end_of(stderr)}")
    if result is None:
        if resumed and _NO_SESSION in stderr:
            return Fault(Code.NO_RESULT, end_of(stderr), session_lost=True)
        if re.match(r"error: (?:unknown )?option ", stderr):
            return Fault(Code.LAUNCH_FAILED, f"claude refused its flags: {end_of(stderr)}")
        if limits.is_usage_limit(last := stderr.rpartition("\n")[2]):
            return _usage_limit(last, now)
        said = f"; its stderr ends: {end_of(stderr)}" if stderr else ""
        return Fault(Code.NO_RESULT, f"claude ended without a whole result{said}")
    if result.failed:
        return _failure(result, resumed, now)
    if result.num_turns == 0:
        said = f": {one_line(result.result, _MESSAGE_WIDTH)}" if result.result else ""
        return Fault(Code.BLOCKED, f"the prompt never reached the model{said}")
    return None


def warnings_of(result: Result, stderr: str) -> list[TurnWarning]:
    """What a caller should know about an answer."""
    warnings = []
    if denied := sorted({field(denial, str, "tool_name") for denial in result.permission_denials}):
        tools = one_line(", ".join(denied), 200)
        warnings.append(TurnWarning("permission_denied", f"the worker was denied {tools}"))
    if not result.answer.strip():
        warnings.append(TurnWarning("empty_result", "the answer is empty"))
    if stderr:
        warnings.append(TurnWarning("claude_stderr", f"claude said: {end_of(stderr)}"))
    return warnings


def end_of(stderr: str) -> str:
    line = " ".join(stderr.split())
    return line if len(line) <= _MESSAGE_WIDTH else "…" + line[-_MESSAGE_WIDTH:]


def _failure(result: Result, resumed: bool, now: float) -> Fault:
    said = "; ".join(filter(None, [result.result, *result.errors]))
    text = one_line(said, _MESSAGE_WIDTH) or f"claude reported an error ({result.subtype[:80]})"
    status, reason = result.api_error_status, result.terminal_reason
    if result.subtype == "error_max_turns":
        return Fault(Code.MAX_TURNS, text)
    if result.subtype == "error_max_budget_usd":
        return Fault(Code.BUDGET, text)
    if reason.startswith("aborted"):
        return Fault(Code.INTERRUPTED, "claude was interrupted by a signal that was not ours")
    if limits.is_usage_limit(said):
        return _usage_limit(said, now)
    if status in (401, 403) or (status is None and re.search(_AUTH, text, re.I)):
        return Fault(Code.AUTH, text)
    if status in (400, 413) or re.search(_TOO_LONG, text, re.I) or _NO_SESSION in text:
        return Fault(Code.API_ERROR, text, session_lost=resumed)
    if status or reason == "api_error" or text.startswith(("API Error", "Request timed out")):
        transient = status is None or status in (408, 409, 429) or status >= 500
        return Fault(Code.API_ERROR, text, transient=transient)
    return Fault(Code.BLOCKED if result.num_turns == 0 else Code.CLAUDE_ERROR, text)


def _usage_limit(message: str, now: float) -> Fault:
    resets_at = limits.reset_time(message, now)
    when = f"resets at {iso_utc(resets_at)}" if resets_at else "reset time unknown"
    text = f"the account's usage limit is reached ({when}): {one_line(message, 200)}"
    return Fault(Code.USAGE_LIMIT, text, resets_at=resets_at)
