"""A turn as its caller sees it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bridge.model.changes import Change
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


class TurnResult(NamedTuple):
    """A turn at one moment. The fields are the keys of its JSON."""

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
    """What it was doing when a wait for it ran out."""
    effort_applied: bool = True
    """False if the model is seen to take no effort level."""
    requests: Sequence[ToolRequest] = ()
    """The open requests that it waits for: its own, or those of a turn ahead of it."""
    denied: Sequence[Call] = ()
    changes: Sequence[Change] | None = None
    """None where they are not known."""
    data: Any = None
    """Its answer as an object, if its handle has a schema."""
    strict: bool = False
    cost_partial: bool = False
    """`cost_usd` leaves out spend that is not known, or not yet."""

    @property
    def ref(self) -> str:
        """The turn's name in commands, such as `critic#3`."""
        return f"{self.handle}#{self.turn}"

    @property
    def shortfall(self) -> TurnWarning | None:
        """What `strict` holds against a turn that is done."""
        held = (
            WarningCode.PERMISSION_DENIED,
            WarningCode.EMPTY_RESULT,
            WarningCode.PRUNED,
            WarningCode.ANSWER_UNREADABLE,
        )
        return next((warning for warning in self.warnings if warning.code in held), None)

    @property
    def exit_code(self) -> Exit:
        if not self.state.ended:
            return Exit.NEEDS_DECISION if self.requests else Exit.RUNNING
        if self.error is None:
            return Exit.FAILED if self.strict and self.shortfall else Exit.OK
        return Exit.USAGE_LIMIT if self.error.code == ErrorCode.USAGE_LIMIT else Exit.FAILED

    def check(self, strict: bool = False) -> "TurnResult":
        """This turn if it is done. Else raises StillRunning, UsageLimitReached or TurnFailed."""
        for request in self.requests:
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
    """An event as its reader sees it. The fields are the keys of its JSON."""

    id: int | None
    """None for what a transcript shows."""
    at: str
    kind: str
    project: str
    handle: str
    turn: int | None
    text: str
    source: str = "bridge"
    """Or `worker`, or `subagent`."""

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))
