"""Decides what follows a check: the turn passes, goes back to its worker, or gives up."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from bridge.model.checks import CheckRun, Failure

_CANNOT_EXECUTE, _NOT_FOUND = 126, 127
_MAX_CUT_SHORT = 3


class Decision(Enum):
    PASS = auto()
    REWORK = auto()
    GIVE_UP = auto()


class Allowance(NamedTuple):
    """What a turn has used and has left, since it was accepted or last retried."""

    reworks_used: int
    reworks_allowed: int
    time_left_s: float
    retried: bool = False
    """True if `retry` has reopened the turn after it gave up, and no rework has followed yet."""


def decide(failure: Failure | None, allowance: Allowance) -> Decision:
    """Decide what follows a check. `failure` is None if it passed."""
    if failure is None:
        return Decision.PASS
    if failure.request is None or allowance.time_left_s <= 0:
        return Decision.GIVE_UP
    if allowance.retried:  # the caller has asked for another try, even if the bound is 0
        return Decision.REWORK
    is_stuck = allowance.reworks_used > 0 and failure.changed_nothing
    if is_stuck or allowance.reworks_used >= allowance.reworks_allowed:
        return Decision.GIVE_UP
    return Decision.REWORK


def is_fixable(run: CheckRun) -> bool:
    """True if a failed run is worth a rework. A worker can rarely fix a missing command."""
    return not run.cut_short and run.exit_code not in (_CANNOT_EXECUTE, _NOT_FOUND)


def runs_again(runs: Sequence[CheckRun]) -> bool:
    """True if the newest run was cut short, as by a reboot, and that has not kept happening."""
    newest = runs[-_MAX_CUT_SHORT:]
    keeps_happening = len(newest) == _MAX_CUT_SHORT and all(run.cut_short for run in newest)
    return runs[-1].cut_short and not keeps_happening
