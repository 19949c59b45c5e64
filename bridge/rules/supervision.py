"""A runner's decisions: when it may launch, when it must end a process, and with which fault."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import NamedTuple

from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.util.formatting import duration

LINGER_S = 5.0
# Whoever aborts a process also ends it. After this long, the runner assumes that they have died.
TAKE_OVER_S = 5.0
_FILE_CLOCK_LAG_S = 0.02


def has_slot(
    handle_id: int, line: Iterable[int], free: int, can_launch: Callable[[int], bool]
) -> bool:
    """True if a slot is left for this handle, after those ahead of it that are able to launch."""
    for waiting in line:
        if free <= 0:
            break
        if waiting == handle_id:
            return True
        if can_launch(waiting):
            free -= 1
    return False


class Observed(NamedTuple):
    """The facts about a running process.

    Silence is not one, since a model may think for minutes.
    """

    time_left_s: float
    aborted_for_s: float | None = None
    printed_for_s: float | None = None
    """The seconds since `claude` printed a whole result."""
    lost_its_agent: bool = False


class Action(Enum):
    LET_RUN = auto()
    END_ROOT = auto()
    END_TREE = auto()
    TIME_OUT = auto()


def action_for(seen: Observed) -> Action:
    if seen.aborted_for_s is not None:
        return Action.END_TREE if seen.aborted_for_s > TAKE_OVER_S else Action.LET_RUN
    if seen.printed_for_s is not None and seen.printed_for_s > LINGER_S:
        return Action.END_ROOT
    if seen.time_left_s < 0:
        return Action.TIME_OUT
    # This is the last guard, for a lost agent that no check of its file could foresee.
    return Action.END_TREE if seen.lost_its_agent else Action.LET_RUN


def fault_after_abort(
    abort: str, own_fault: Fault | None, printed_before_s: float, allowed_s: float, cause: str = ""
) -> Fault | None:
    """Return the fault of an aborted invocation, or None if it had answered before the abort.

    The reason for the abort replaces the invocation's own fault. An answer printed after the abort
    doesn't count: when interrupted during a subagent, `claude` prints its last words as a success.
    """
    if not own_fault and printed_before_s > _FILE_CLOCK_LAG_S:
        return None
    if abort != ErrorCode.TIMEOUT:
        return Fault(ErrorCode(abort), cause or "it was stopped on request")
    return Fault(ErrorCode.TIMEOUT, f"it ran past the {duration(allowed_s)} that it had")
