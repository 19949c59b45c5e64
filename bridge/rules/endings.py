"""How an invocation can end, what to tell the caller, and whether to try again."""

from enum import StrEnum
from typing import NamedTuple

from bridge.rules.figures import dollars
from bridge.rules.settings import Settings

MAX_LIMIT_WAITS = 5
_MAX_DOUBLINGS = 8


class Code(StrEnum):
    """The `error.code` of a turn."""

    AGENT_MISSING = "agent_missing"
    API_ERROR = "api_error"
    AUTH = "auth"
    BLOCKED = "blocked"
    BUDGET = "budget"
    CLAUDE_ERROR = "claude_error"
    INTERRUPTED = "interrupted"
    LAUNCH_FAILED = "launch_failed"
    MAX_TURNS = "max_turns"
    NO_RESULT = "no_result"
    STOPPED = "stopped"
    TIMEOUT = "timeout"
    USAGE_LIMIT = "usage_limit"


_RETRY = "`phanes-bridge retry {handle}`"
_IF_MISTYPED = "for a mistyped option, run `phanes-bridge close {handle}` and spawn it again"
_HINTS = {
    Code.AGENT_MISSING: f"restore the agent's file, then run {_RETRY}; {_IF_MISTYPED}",
    Code.API_ERROR: f"when the API will take it, run {_RETRY}",
    Code.AUTH: f"log in to claude or correct its API key, then run {_RETRY}",
    Code.BLOCKED: f"change the hook that blocks the prompt, then run {_RETRY}",
    Code.BUDGET: "run `phanes-bridge close {handle}`, and spawn it with a higher --max-cost",
    Code.CLAUDE_ERROR: f"run `phanes-bridge why {{handle}}` for the evidence, then {_RETRY}",
    Code.INTERRUPTED: f"run {_RETRY} to let it go on",
    Code.LAUNCH_FAILED: f"run `phanes-bridge doctor`, then {_RETRY}; {_IF_MISTYPED}",
    Code.MAX_TURNS: f"run {_RETRY} to let it go on",
    Code.NO_RESULT: f"run `phanes-bridge why {{handle}}` for the evidence, then {_RETRY}",
    Code.STOPPED: f"run {_RETRY} to queue it again",
    Code.TIMEOUT: "run `phanes-bridge retry {handle} --timeout T` with more time",
    Code.USAGE_LIMIT: f"once the account has room again, run {_RETRY}",
}


class TurnError(NamedTuple):
    """Why a turn failed or was stopped. `resets_at` is for a usage limit, in ISO 8601 UTC."""

    code: str
    message: str
    hint: str
    resets_at: str | None = None

    def ending(self, state: str) -> str:
        """As in "failed (auth): not logged in"."""
        return f"{state}{'' if self.code == state else f' ({self.code})'}: {self.message}"


class TurnWarning(NamedTuple):
    """Something to know about a turn, which did not fail it."""

    code: str
    message: str


class Fault(NamedTuple):
    """Why an invocation gave no answer."""

    code: Code
    message: str
    passing: bool = False
    """The same request may well succeed in a moment."""
    session_lost: bool = False
    resets_at: float | None = None


def hint(code: Code, handle: str) -> str:
    return _HINTS[code].format(handle=handle)


def budget_fault(handle: str, spent: float, max_cost: float | None) -> Fault | None:
    if max_cost is None or spent < max_cost:
        return None
    return Fault(Code.BUDGET, f"{handle} has spent {dollars(spent)} of its {dollars(max_cost)}")


class Attempts(NamedTuple):
    """How often a turn has gone back to the queue by itself, by cause."""

    retries: int = 0
    limit_waits: int = 0
    moves: int = 0


def next_attempt(
    fault: Fault, used: Attempts, settings: Settings, now: float
) -> tuple[float, Attempts] | None:
    """When to try the turn again and the attempts used by then, or None if it ends here."""

    def backoff(earlier: int) -> float:
        return settings.retry_delay * (1 << min(earlier, _MAX_DOUBLINGS))

    if fault.session_lost:
        return None if used.moves else (now, used._replace(moves=1))
    if fault.passing and used.retries < settings.retries:
        return now + backoff(used.retries), used._replace(retries=used.retries + 1)
    if fault.resets_at and settings.on_limit == "wait" and used.limit_waits < MAX_LIMIT_WAITS:
        # A little past the reset, since the server's clock is not ours.
        when = max(fault.resets_at, now) + backoff(used.limit_waits)
        return when, used._replace(limit_waits=used.limit_waits + 1)
    return None
