"""The values that describe how a turn ended: its fault, error, warnings and attempts."""

from typing import NamedTuple

from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.errors import Refused
from bridge.model.hints import Hint


class TurnError(NamedTuple):
    """Why a turn failed or was stopped. `resets_at` is for a usage limit, in ISO 8601 UTC."""

    code: ErrorCode
    message: str
    hint: str
    resets_at: str | None = None

    def ending(self, state: str) -> str:
        """Describe the ending, as in "failed (auth): not logged in"."""
        return f"{state}{'' if self.code == state else f' ({self.code})'}: {self.message}"


class TurnWarning(NamedTuple):
    """Something that the caller should know about a turn, but that did not fail it."""

    code: WarningCode
    message: str

    def line(self) -> str:
        """Return the warning as the command line prints it."""
        return f"warning ({self.code}): {self.message}"


class Fault(NamedTuple):
    """Why an invocation gave no answer."""

    code: ErrorCode
    message: str
    transient: bool = False
    """True if the same request may succeed when it is retried shortly."""
    session_lost: bool = False
    resets_at: float | None = None
    unknown_flag: str | None = None
    hint: Hint | None = None
    """A hint that replaces the default hint for the code."""

    def as_refusal(self) -> Refused:
        """Return the error that refuses a call, where a launch would end in this fault."""
        return Refused(self.code, self.message, self.hint or "")


class Attempts(NamedTuple):
    """The number of times that a turn was given to its worker again automatically, by cause."""

    retries: int = 0
    limit_waits: int = 0
    moves: int = 0
    reworks: int = 0
