"""The states of turns, handles, requests and messages, and the moves that a turn may make."""

from enum import StrEnum


class TurnState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    STOPPED = "stopped"

    @property
    def ended(self) -> bool:
        return self not in (TurnState.QUEUED, TurnState.RUNNING)


MOVES: dict[TurnState, set[TurnState]] = {
    TurnState.QUEUED: {TurnState.RUNNING, TurnState.FAILED, TurnState.STOPPED},
    # A turn goes back to the queue to retry, to wait out a usage limit, or to change session.
    # It stays running from its answer to its check, and from a failed check to its rework.
    TurnState.RUNNING: set(TurnState),
    TurnState.DONE: set(),
    # Only the `retry` command reopens a turn.
    TurnState.FAILED: {TurnState.QUEUED},
    TurnState.STOPPED: {TurnState.QUEUED},
}


class Job(StrEnum):
    """What an invocation of `claude` is run for."""

    TURN = "turn"
    DIGEST = "digest"


class ProcessKind(StrEnum):
    """What a supervised process runs."""

    CLAUDE = "claude"
    WORKTREE_SETUP = "worktree_setup"
    CHECK = "check"


class RetireReason(StrEnum):
    TOKENS = "tokens"
    RESUMES = "resumes"
    CONTEXT = "context"
    COMPACTED = "compacted"
    EFFORT = "effort"
    MANUAL = "manual"
    LOST = "lost"


class RequestState(StrEnum):
    OPEN = "open"
    APPROVED = "approved"
    DENIED = "denied"
    LAPSED = "lapsed"
    """The request timed out, or its turn ended, before anyone decided."""
    OVERTAKEN = "overtaken"
    """Another `PermissionRequest` hook decided the call first."""


class MessageState(StrEnum):
    WAITING = "waiting"
    HANDED_OVER = "handed_over"
    """The hook has taken the message. Only the transcript shows whether the model got it."""
    READ = "read"
    QUEUED = "queued"
    DROPPED = "dropped"


class HandleState(StrEnum):
    IDLE = "idle"
    QUEUED = "queued"
    RUNNING = "running"
    RECYCLING = "recycling"
    CLOSED = "closed"


class Activity(StrEnum):
    """What a handle is doing at this moment."""

    IDLE = "idle"
    QUEUED = "queued"
    STARTING = "starting"
    WAITING_ON_MODEL = "waiting_on_model"
    RETRYING_API = "retrying_api"
    AWAITING_APPROVAL = "awaiting_approval"
    LOOPING = "looping"
    RUNNING_TOOL = "running_tool"
    CHECKING = "checking"
    WAITING_ON_BACKGROUND_TASK = "waiting_on_background_task"
    USAGE_LIMITED = "usage_limited"
    SUSPENDED = "suspended"
    RECYCLING = "recycling"
    UNKNOWN = "unknown"
