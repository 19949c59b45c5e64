"""The one renegotiation of a batch's size."""

from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.phanes.batch.advice import NEXT
from bridge.phanes.batch.events import Resized
from bridge.phanes.batch.plan import clamp, gate_failure
from bridge.phanes.batch.state import State


def renegotiate(
    state: State, asked: int, by: str, reason: str, busy: bool, context_heavy: bool = False
) -> Resized:
    """`busy` says that a turn of one of the batch's handles is unfinished.

    A recommendation in the planner's report is taken at once, so that it can't be forgotten. Giving
    the same number straight afterwards restates it: only the orchestrator knows its own context.
    """
    earlier = state.resized
    if earlier and not (state.may_confirm and asked == earlier.asked):
        message = f"the size has been renegotiated once already, by {earlier.by}"
        raise Refused(ErrorCode.RENEGOTIATION, message, NEXT)
    in_flight = busy or bool(state.in_flight)
    fired = clamp(state.opened.plan, state.opened.size, asked, in_flight, context_heavy)
    if earlier and not fired:
        fired = earlier.clamp
    if not fired and (rewritten := _rewrites_history(state, asked)):
        raise Refused(ErrorCode.RENEGOTIATION, f"it is too late for that size: {rewritten}", NEXT)
    return Resized(asked, by, reason, fired)


def _rewrites_history(state: State, size: int) -> str | None:
    """What the record would lose or misstate if the batch had that size."""
    for progress in state.steps[size:]:
        if progress.applied or progress.failure:
            return f"step {progress.step.id} {'is applied' if progress.applied else 'has failed'}"
    groups = state.ungrouped_because and not gate_failure(state.opened.plan[:size])
    if groups and state.steps[0].applied:
        return f"step {state.steps[0].step.id} has run its own chain, and can't be grouped now"
    return None
