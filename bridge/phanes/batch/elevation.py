"""The dispositions of triggers, and the budget of elevations."""

from collections.abc import Collection, Sequence

from bridge.model.codes import ErrorCode
from bridge.model.effort import Effort, EffortClass, resolve
from bridge.model.errors import Refused
from bridge.phanes.batch.advice import NEXT
from bridge.phanes.batch.chains import in_batch
from bridge.phanes.batch.events import Disposed, Disposition
from bridge.phanes.batch.state import State

BUDGET = 2


def spent(state: State) -> int:
    return sum(one.spends for one in state.dispositions)


def elevated_level(state: State) -> Effort:
    return resolve(EffortClass.ELEVATED, state.opened.baseline)


def covers(state: State, names: Collection[str], steps: Sequence[str]) -> bool:
    """Whether a turn on these steps is elevated, for a worker that goes by any of these names.

    An elevation that spent nothing grants nothing: see `unpaid`.
    """
    return any(d.spends and d.agent in names and d.step in steps for d in state.dispositions)


def unpaid(state: State, names: Collection[str], steps: Sequence[str]) -> list[Disposed]:
    """The elevations of such a turn that were free, to be decided anew for a new session."""
    elevated = (d for d in state.dispositions if d.disposition is Disposition.ELEVATED)
    return [d for d in elevated if not d.spends and d.agent in names and d.step in steps]


def elevate(state: State, step: str, letter: str, agent: str, still_high: bool) -> Disposed:
    """`still_high` says that the agent's handle runs at that level already, which is free."""
    in_batch(state, [step])
    if still_high or covers(state, [agent], [step]):
        return Disposed(step, letter, Disposition.ELEVATED, agent)
    if spent(state) >= BUDGET:
        return Disposed(step, letter, Disposition.REFUSED, agent)
    return Disposed(step, letter, Disposition.ELEVATED, agent, spends=True)


def decline(state: State, step: str, letter: str, reason: str) -> Disposed:
    in_batch(state, [step])
    declined = Disposed(step, letter, Disposition.DECLINED, reason=reason)
    for earlier in state.dispositions:
        if (earlier.step, earlier.letter) == (step, letter) and earlier != declined:
            message = f"trigger {step}/{letter} is disposed of already: {earlier.disposition}"
            raise Refused(ErrorCode.ELEVATION, message, NEXT)
    return declined
