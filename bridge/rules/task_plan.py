"""Decides what `run` does next, from where each task stands.

Nothing here remembers an earlier decision, so a repeated `run` goes on just as a new one starts.
"""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from bridge.model.codes import ErrorCode
from bridge.model.tasks import TaskState

API_ERRORS_IN_A_ROW = 3
CUT_SHORT = (
    *(ErrorCode.STOPPED, ErrorCode.INTERRUPTED, ErrorCode.NO_RESULT),
    *(ErrorCode.USAGE_LIMIT, ErrorCode.AUTH, ErrorCode.API_ERROR, ErrorCode.BUDGET),
)
"""The endings that say nothing about the task: a stop, a crash, an outage or a budget."""
_BLOCKED = r"[\s#>*_`]*blocked[*_`]*\s*:[\s*_`]*"


class Phase(Enum):
    """Where a task stands, by the ledger and the branch."""

    NEW = auto()
    WORKING = auto()
    ASKING = auto()
    """Its worker waits for an approval."""
    LIMITED = auto()
    """Its turn waits for the usage limit to reset."""
    READY = auto()
    """It is idle, and its newest turn is done."""
    LANDING = auto()
    """The check runs on the tree that it would commit."""
    CUT_SHORT = auto()
    FAILED = auto()
    UNCHANGED = auto()
    LANDED = auto()


class Action(Enum):
    START = auto()
    GO_ON = auto()
    """Give a task that has ended without success another turn."""
    LAND = auto()
    CLOSE = auto()


class Standing(NamedTuple):
    """What the plan knows of one task."""

    after: tuple[str, ...] = ()
    allow_unchanged: bool = False
    phase: Phase = Phase.NEW
    can_close: bool = False
    """True if its handle is open and idle."""
    ended: int = 0
    """The id of the event that ended its newest turn."""
    is_left_over: bool = False
    """True if the cause of the task's ending lies before this call of `run`."""

    @property
    def has_succeeded(self) -> bool:
        is_unchanged = self.phase is Phase.UNCHANGED
        return self.phase is Phase.LANDED or (is_unchanged and self.allow_unchanged)


class Policy(NamedTuple):
    """What this call of `run` may do."""

    parallel: int
    retry: bool = False
    may_start: bool = True
    may_land: bool = True


Standings = Mapping[str, Standing]
"""Each task by its name. A task comes later than those in its `after`."""

_BUSY = (Phase.WORKING, Phase.LIMITED, Phase.LANDING)
_IN_A_SLOT = (*_BUSY, Phase.ASKING, Phase.READY)


def next_step(tasks: Standings, policy: Policy) -> tuple[Action, str] | None:
    """Return the next action and its task, or None if the run can only wait or end.

    A task keeps its slot from its start to its landing, so at most `parallel` worktrees are in use.
    A free slot is filled first, since a worker can go on while another task lands or closes.
    """
    active = {name: task for name, task in tasks.items() if task.phase in _IN_A_SLOT}
    phases = {task.phase for task in active.values()}
    if policy.may_start and len(active) < policy.parallel and Phase.LIMITED not in phases:
        for name, task in tasks.items():
            is_due = task.phase is Phase.NEW or goes_on(task, policy.retry)
            if is_due and all(tasks[one].has_succeeded for one in task.after):
                return Action.START if task.phase is Phase.NEW else Action.GO_ON, name
    if policy.may_land and Phase.READY in phases and Phase.LANDING not in phases:
        ready = [name for name, task in active.items() if task.phase is Phase.READY]
        return Action.LAND, min(ready, key=lambda name: tasks[name].ended)
    done = (name for name, task in tasks.items() if task.can_close and task.has_succeeded)
    return next(((Action.CLOSE, name) for name in done), None)


def goes_on(task: Standing, retry: bool) -> bool:
    """True if this call gives an ended task another turn. It does so at most once."""
    if not task.is_left_over or task.has_succeeded:
        return False
    return task.phase is Phase.CUT_SHORT or (
        retry and task.phase in (Phase.FAILED, Phase.UNCHANGED)
    )


def must_wait(tasks: Standings) -> bool:
    """True if a task is at work, and needs nobody's decision to go on."""
    return any(task.phase in _BUSY for task in tasks.values())


def states_of(tasks: Standings, policy: Policy) -> dict[str, tuple[TaskState, str | None]]:
    """Return each task's state, with the task that blocks it, if any.

    A task that was only cut short blocks nothing, since the next call continues it.
    """
    states: dict[str, tuple[TaskState, str | None]] = {}
    dead_ends: set[str] = set()
    for name, task in tasks.items():
        state, blocker = _STATES[task.phase], None
        if task.phase is Phase.NEW and dead_ends:
            blocker = next((one for one in task.after if one in dead_ends), None)
        elif goes_on(task, policy.retry) or (task.phase is Phase.READY and not policy.may_land):
            state = TaskState.PENDING
        has_failed = state in (TaskState.FAILED, TaskState.UNCHANGED) and not task.has_succeeded
        if blocker or (has_failed and task.phase is not Phase.CUT_SHORT):
            dead_ends.add(name)
        states[name] = TaskState.BLOCKED if blocker else state, blocker
    return states


_STATES = dict.fromkeys(_IN_A_SLOT, TaskState.RUNNING) | {
    Phase.NEW: TaskState.PENDING,
    Phase.CUT_SHORT: TaskState.FAILED,
    Phase.FAILED: TaskState.FAILED,
    Phase.UNCHANGED: TaskState.UNCHANGED,
    Phase.LANDED: TaskState.LANDED,
}


def is_outage(endings: Sequence[ErrorCode | None]) -> bool:
    """True if the newest of these endings shows that the next task would fail too."""
    newest = list(endings[-API_ERRORS_IN_A_ROW:])
    if newest == [ErrorCode.API_ERROR] * API_ERRORS_IN_A_ROW:
        return True
    return bool(newest) and newest[-1] in (ErrorCode.USAGE_LIMIT, ErrorCode.AUTH)


def why_blocked(answer: str, data: object = None) -> str | None:
    """Return the rest of an answer that opens with `BLOCKED:`, in any Markdown emphasis.

    Under a schema the answer is the object `data`, so one of its own texts must say that.
    """
    for text in (answer, *(data.values() if isinstance(data, dict) else ())):
        if isinstance(text, str) and (opening := re.match(_BLOCKED, text[:200], re.IGNORECASE)):
            return text[opening.end() :]
    return None
