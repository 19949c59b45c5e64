"""Classifies an API error: transient, a usage limit, a login problem or a lost session.

Only errors that are known to be transient are retried. A session is abandoned only for errors that
are known to come from its own history.
"""

import re

from bridge.claude.outcome import usage_limits
from bridge.claude.outcome.api_cures import TOO_LONG
from bridge.claude.outcome.result import Result
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.util.formatting import iso_utc
from bridge.util.text import one_line

NO_SESSION = "No conversation found"
_TRANSIENT_STATUSES = (408, 409, 429, 500, 502, 503, 504, *range(520, 525), 529)
_API_ENDINGS = ("api_error", "image_error")
_API_OPENINGS = ("API Error", "Request timed out")
_NETWORK = (
    r"timed out|timeout|overloaded|unable to connect|connection (?:error|refused|reset|closed|lost)"
    r"|socket|ECONN|EPIPE|ENOTFOUND|EAI_AGAIN|E(?:HOST|NET)UNREACH|stream (?:ended|closed|idle)"
    r"|internal server error|server error|terminated|fetch failed|can.t reach|no response"
)
_NETWORK_SETUP = r"certificate|\bSSL\b|\bTLS\b"
_ACCOUNT = (
    r"not logged in|please run /login|invalid api key|failed to authenticate|oauth token"
    r"|(?:organi[sz]ation|account|workspace|api key) (?:has been|is|was) "
    r"(?:disabled|suspended|deactivated|archived|revoked)"
    r"|disabled organi[sz]ation|disabled for your org|has disabled|consumer terms"
)
_OUTPUT_LIMIT = r"output token maximum|reached its context window limit"
# Each gateway and model server has its own words for a conversation that has outgrown the model.
TOO_LONG_STATUSES = (None, 400, 422, 500)
_CONVERSATION = (
    r"\bmessages[.:\[]|tool[_ ]use|tool_result|content blocks?|thinking.{0,40}(?:block|signature)"
    r"|\bimage|\bpdf\b|surrogate|exceeds? (?:the )?context"
)
# When a 400 gives no reason, a fresh session is the only thing left to try.
_REASONLESS = r"^API Error: 400(?: \S*| status code \(no body\))?$"
# A fresh session would send these parts of a request unchanged, so it would not help.
_SETUP = r"(?<![\w.])(?:tools|system)(?:[.\[]\d|: )|tool_choice|support tool[_ ]use"


def api_fault(result: Result, text: str, resumed: bool, now: float) -> Fault | None:
    """Return the fault for a failed result, or None if the failure did not come from the API."""

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, text, re.I))

    status = result.api_error_status
    if result.stop_reason == "refusal":
        return Fault(ErrorCode.REFUSED, text)
    if result.api_error == "max_output_tokens" or says(_OUTPUT_LIMIT):
        return Fault(ErrorCode.OUTPUT_LIMIT, text)
    if status == 402 or usage_limits.is_usage_limit(text):
        return usage_limit(text, now)
    if status in (401, 403) or "credential" in result.api_error or says(_ACCOUNT):
        return Fault(ErrorCode.AUTH, text)
    too_long = status == 413 or (status in TOO_LONG_STATUSES and says(TOO_LONG))
    if too_long or says(NO_SESSION):
        return Fault(ErrorCode.API_ERROR, text, session_lost=resumed)
    if status not in (400, None):
        return Fault(ErrorCode.API_ERROR, text, transient=status in _TRANSIENT_STATUSES)
    if not (status or result.terminal_reason in _API_ENDINGS or text.startswith(_API_OPENINGS)):
        return None
    if not status and says(_NETWORK):
        return Fault(ErrorCode.API_ERROR, text, transient=not says(_NETWORK_SETUP))
    bad_history = (says(_CONVERSATION) and not says(_SETUP)) or says(_REASONLESS)
    return Fault(ErrorCode.API_ERROR, text, session_lost=resumed and bad_history)


def usage_limit(message: str, now: float) -> Fault:
    """Return the fault for a usage limit, with the reset time if the message gives it."""
    resets_at = usage_limits.reset_time(message, now)
    when = f"resets at {iso_utc(resets_at)}" if resets_at else "reset time unknown"
    text = f"the account's usage limit is reached ({when}): {one_line(message, 200)}"
    return Fault(ErrorCode.USAGE_LIMIT, text, resets_at=resets_at)
