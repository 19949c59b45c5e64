"""The exceptions that the bridge raises, and the exit code of each."""

from collections.abc import Iterable
from enum import IntEnum

from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.hints import Hint
from bridge.util.text import without_middle

_LONGEST_MESSAGE = 1000


class Exit(IntEnum):
    """The exit codes of the command line."""

    OK = 0
    FAILED = 1
    INVALID = 2
    RUNNING = 3
    REFUSED = 4
    USAGE_LIMIT = 5
    NEEDS_DECISION = 6


def combined_exit(codes: Iterable[Exit]) -> Exit:
    """Return the single exit code for a command that reports several turns or tasks."""
    seen = set(codes)
    ranking = (Exit.NEEDS_DECISION, Exit.RUNNING, Exit.USAGE_LIMIT, Exit.REFUSED, Exit.FAILED)
    return next((code for code in ranking if code in seen), Exit.OK)


class BridgeError(Exception):
    """The base of all the bridge's errors.

    It has a stable `code`, a `message` with the cause, and a `hint` that says what to do next.
    """

    exit_code = Exit.FAILED

    def __init__(self, code: ErrorCode | WarningCode, message: str, hint: Hint | str) -> None:
        self.code = code
        self.message = message
        self.advice = Hint(hint) if isinstance(hint, str) else hint
        self.hint = self.advice.worded()
        super().__init__(code, message, self.hint)

    def __str__(self) -> str:
        return self.message


class InvalidInput(BridgeError):
    """A name, prompt, option or setting is invalid. Nothing was changed."""

    exit_code = Exit.INVALID

    def __init__(self, code: ErrorCode | WarningCode, message: str, hint: Hint | str) -> None:
        # The message may quote the input, which can have any length.
        super().__init__(code, without_middle(message, _LONGEST_MESSAGE), hint)


class UnknownHandle(InvalidInput):
    """The project has no handle of that name."""


class Refused(BridgeError):
    """A rule forbids the request. `code` names the rule."""

    exit_code = Exit.REFUSED


class StorageError(BridgeError):
    """The ledger or its folder can't be read or written."""


class StillRunning(BridgeError):
    """The work has not ended yet."""

    exit_code = Exit.RUNNING


class DecisionNeeded(StillRunning):
    """The work waits for a tool call to be approved or denied."""

    exit_code = Exit.NEEDS_DECISION


class TurnFailed(BridgeError):
    """A turn failed or was stopped."""


class UsageLimitReached(TurnFailed):
    """A turn failed on the account's usage limit."""

    exit_code = Exit.USAGE_LIMIT


def did_you_mean(word: str, known: Iterable[str], closeness: float = 0.6) -> str:
    """Return a suggestion to append to a message, or "" if no known word is close."""
    import difflib

    close = difflib.get_close_matches(word, list(known), n=1, cutoff=closeness)
    return f"; did you mean {close[0]}?" if close else ""
