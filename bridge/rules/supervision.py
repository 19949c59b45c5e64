"""A runner's decisions: whether it may launch, when it must end its worker, and what that means."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import NamedTuple

from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.util.formatting import duration

LINGER_S = 5.0
# Whoever aborts an invocation also ends it. After this long, they are taken to have died.
TAKE_OVER_S = 5.0
_FILE_CLOCK_LAG_S = 0.02


def has_slot(
    handle_id: int, line: Iterable[int], free: int, can_launch: Callable[[int], bool]
) -> bool:
    """Whether a slot is left once those ahead in line, if they can launch, have theirs."""
    for waiting in line:
        if free <= 0:
            break
        if waiting == handle_id:
            return True
        if can_launch(waiting):
            free -= 1
    return False


class Observed(NamedTuple):
    """A running invocation at one moment. Silence is not in it: a model may think for minutes."""

    time_left_s: float
    aborted_for_s: float | None = None
    printed_for_s: float | None = None
    """Since it printed a whole result."""
    lost_its_agent: bool = False


class Action(Enum):
    LET_RUN = auto()
    END_CLAUDE = auto()
    END_TREE = auto()
    TIME_OUT = auto()


def action_for(seen: Observed) -> Action:
    if seen.aborted_for_s is not None:
        return Action.END_TREE if seen.aborted_for_s > TAKE_OVER_S else Action.LET_RUN
    if seen.printed_for_s is not None and seen.printed_for_s > LINGER_S:
        return Action.END_CLAUDE
    if seen.time_left_s < 0:
        return Action.TIME_OUT
    # The last guard, for an agent whose loss no check of its file could foresee.
    return Action.END_TREE if seen.lost_its_agent else Action.LET_RUN


def fault_after_abort(
    abort: str, own_fault: Fault | None, printed_before_s: float, allowed_s: float, cause: str = ""
) -> Fault | None:
    """Our own reason for ending it outranks its symptoms, but not an answer that it gave before.

    One printed afterwards is none: interrupted with a subagent at work, `claude` prints whatever it
    said last as a success.
    """
    if not own_fault and printed_before_s > _FILE_CLOCK_LAG_S:
        return None
    if abort != ErrorCode.TIMEOUT:
        return Fault(ErrorCode(abort), cause or "it was stopped on request")
    return Fault(ErrorCode.TIMEOUT, f"it ran past the {duration(allowed_s)} that it had")
