"""The values of `run`: a task's state, what its handle stores, and the results."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from bridge.model.changes import Change
from bridge.model.endings import TurnError, TurnWarning
from bridge.model.errors import Exit
from bridge.model.tool_calls import ToolRequest
from bridge.util.values import plain


class TaskState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    LANDED = "landed"
    UNCHANGED = "unchanged"
    """The task was done, and changed nothing."""
    FAILED = "failed"
    BLOCKED = "blocked"
    """A task in its `after` has not succeeded."""


class TaskRecord(NamedTuple):
    """What a task's handle stores beyond its turns."""

    prompt: str
    """A checksum of the prompt that the worker was last given."""
    options: str
    """The options that the task file last gave the task, as JSON."""
    sent_back: int = 0
    """The newest turn that gave the worker a failure of its landing."""
    unchanged_after: int = 0
    """The turn after which the worktree was found to change nothing."""
    commit: str | None = None
    changes: tuple[Change, ...] = ()


class TaskResult(NamedTuple):
    """One task of a run. The fields are the keys of its JSON."""

    name: str
    handle: str
    state: TaskState
    commit: str | None = None
    error: TurnError | None = None
    cost_usd: float = 0.0
    cost_partial: bool = False
    duration_s: float = 0.0
    reworks: int = 0
    changes: Sequence[Change] = ()
    """The files of its commit or, until it lands, those that its turns changed."""
    denied: Sequence[str] = ()
    """The outline of each tool call that its worker was denied."""
    blocked_by: str | None = None


class RunResult(NamedTuple):
    """How a call of `run` ended. The fields are the keys of its JSON."""

    name: str
    branch: str
    cost_usd: float
    report_path: str | None
    tasks: list[TaskResult]
    exit_code: Exit = Exit.OK
    error: TurnError | None = None
    """Why the run ended before all its tasks had."""
    hint: str | None = None
    """What to do next, unless every task has succeeded."""
    requests: Sequence[ToolRequest] = ()
    warnings: Sequence[TurnWarning] = ()

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))
