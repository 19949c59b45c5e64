"""The results that callers receive: a turn, and an entry of the log."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from bridge.model.changes import Change
from bridge.model.checks import CheckResult
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.effort import Effort
from bridge.model.endings import TurnError, TurnWarning
from bridge.model.errors import DecisionNeeded, Exit, StillRunning, TurnFailed, UsageLimitReached
from bridge.model.hints import to_run
from bridge.model.states import RetireReason, TurnState
from bridge.model.tool_calls import Call, ToolRequest
from bridge.model.usage import Usage
from bridge.util.values import plain

STRICT_HELP = "Exit 1 for a denied tool or an empty answer."


def shortfall_among(warnings: Iterable[TurnWarning]) -> TurnWarning | None:
    """Return the first warning that makes a finished turn count as failed under `strict`."""
    held = (WarningCode.PERMISSION_DENIED, WarningCode.EMPTY_RESULT)
    return next((warning for warning in warnings if warning.code in held), None)


class TurnResult(NamedTuple):
    """A turn's state at one moment. The fields are the keys of its JSON."""

    handle: str
    turn: int
    state: TurnState
    generation: int | None
    session_id: str | None
    effort: Effort
    effort_observed: str | None
    result: str | None
    error: TurnError | None
    warnings: list[TurnWarning]
    usage: Usage
    cost_usd: float | None
    report_path: str | None
    duration_s: float
    tokens: int
    max_tokens: int
    resumes: int
    max_resumes: int
    retired: RetireReason | None
    role: str | None
    steps: list[str]
    verdict: str | None = None
    """What the turn was doing when a wait for it timed out."""
    effort_applied: bool = True
    """False if the transcript shows that the model takes no effort level."""
    requests: Sequence[ToolRequest] = ()
    """The open requests that the turn waits for: its own, or those of a turn ahead of it."""
    denied: Sequence[Call] = ()
    changes: Sequence[Change] | None = None
    """The files that the turn changed, or None if they are not known."""
    data: Any = None
    """The answer as an object, if the handle has a schema."""
    strict: bool = False
    cost_partial: bool = False
    """True if `cost_usd` leaves out spend that is unknown or not known yet."""
    batch: dict[str, Any] | None = None
    """For an ended turn with a role, the open batch as `batch status` gives it."""
    recycled: RetireReason | None = None
    """For a successor's first turn, why the generation before it retired."""
    checks: Sequence[CheckResult] = ()
    """Each run of the `--check` command, in order."""
    reworks: int = 0
    """The number of times that a failure was sent back to the worker."""
    merge: dict[str, Any] | None = None
    """After `merge --resolve --wait --close`, the merge that followed, as `merge` gives it."""

    @property
    def ref(self) -> str:
        """The turn's name in commands, such as `critic#3`."""
        return f"{self.handle}#{self.turn}"

    @property
    def shortfall(self) -> TurnWarning | None:
        """The warning, if any, that makes a finished turn count as failed under `strict`."""
        return shortfall_among(self.warnings)

    @property
    def exit_code(self) -> Exit:
        if not self.state.ended:
            return Exit.NEEDS_DECISION if self.requests else Exit.RUNNING
        if self.error is None:
            return Exit.FAILED if self.strict and self.shortfall else Exit.OK
        return Exit.USAGE_LIMIT if self.error.code == ErrorCode.USAGE_LIMIT else Exit.FAILED

    def check(self, strict: bool = False) -> "TurnResult":
        """Return this turn if it is done, or raise StillRunning or TurnFailed, or a subclass."""
        if self.requests:
            request = self.requests[0]
            raise DecisionNeeded(ErrorCode.NEEDS_DECISION, request.question(), request.hint())
        if not self.state.ended:
            hint = to_run("wait", self.ref)
            raise StillRunning(ErrorCode.STILL_RUNNING, f"{self.ref} is still {self.state}", hint)
        if self.error:
            kind = UsageLimitReached if self.exit_code is Exit.USAGE_LIMIT else TurnFailed
            raise kind(self.error.code, self.error.message, self.error.hint)
        if (strict or self.strict) and (shortfall := self.shortfall):
            raise TurnFailed(*shortfall, to_run("logs", self.ref))
        return self

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


class LogEntry(NamedTuple):
    """One event in the log. The fields are the keys of its JSON."""

    id: int | None
    """The event's id in the ledger, or None if the event comes from a transcript."""
    at: str
    kind: str
    project: str
    handle: str
    turn: int | None
    text: str
    source: str = "bridge"
    """Where the event comes from: `bridge`, `worker` or `subagent`."""

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))
