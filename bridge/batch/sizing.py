"""The one renegotiation of a batch's size."""

from bridge.batch.chains import NEXT
from bridge.batch.events import Resized
from bridge.batch.plan import clamp
from bridge.batch.state import State
from bridge.rules.errors import Refused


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
        raise Refused("renegotiation", message, NEXT)
    in_flight = busy or bool(state.in_flight)
    fired = clamp(state.opened.plan, state.opened.size, asked, in_flight, context_heavy)
    fired = fired or (earlier.clamp if earlier else None)
    if not fired and (applied := [p.step.id for p in state.steps[asked:] if p.applied]):
        raise Refused(
            "renegotiation", f"step {applied[0]} is applied, and stays in the batch", NEXT
        )
    return Resized(asked, by, reason, fired)
