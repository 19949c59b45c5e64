"""Which turns are due, and which the rules forbid."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from bridge.phanes.batch.events import Role
from bridge.phanes.batch.state import Progress, State, chain
from bridge.rules.errors import InvalidInput, Refused, did_you_mean
from bridge.rules.hints import advise, to_run

NEXT = advise("run {} to see what is due", ["batch", "next"])
_AFTER_EXECUTOR = (Role.VISUAL, Role.VERIFIER)


class Due(NamedTuple):
    role: Role
    steps: list[str]


def due(state: State) -> list[Due]:
    """The turns to run now: the earliest role that any step waits for, over all that do."""
    waited_for = [role for role in Role if any(role in p.ready for p in _active(state))]
    if waited_for and waited_for[0] not in _AFTER_EXECUTOR:
        waited_for = waited_for[:1]
    return [Due(role, steps) for role in waited_for if (steps := _ready_for(state, role))]


def unfinished(state: State) -> list[str]:
    """The steps whose chains still have a turn to run."""
    return [progress.step.id for progress in _counting(state) if progress.ready]


def planned_turns(state: State) -> int:
    """How many chain turns the batch takes if every review passes."""
    roles = [role for progress in state.steps for role in chain(progress.step)]
    return len(roles if state.ungrouped_because else set(roles))


def in_batch(state: State, ids: Sequence[str]) -> list[Progress]:
    """Those steps, in plan order."""
    own = [progress.step.id for progress in state.steps]
    for step in ids:
        if step not in state.progress:
            message = f"the plan has no step {step}{did_you_mean(step, own)}"
            raise InvalidInput("unknown_step", message, NEXT)
        if step not in own:
            message = f"step {step} is not in this batch, which has {', '.join(own)}"
            raise Refused("batch_size", message, NEXT)
    return [progress for progress in state.steps if progress.step.id in ids]


def check_turn(state: State, role: Role, ids: Sequence[str], worker: str | None) -> list[str]:
    """The turn's steps in plan order. Raises Refused, naming the rule, if it may not run now."""
    if role is Role.SCOUT:
        return list(ids)
    if not ids:
        raise InvalidInput("bad_option", f"a {role} turn needs --steps", NEXT)
    chosen = in_batch(state, ids)
    for progress in chosen:
        _check_step(state, role, progress, worker)
    steps, ready = [progress.step.id for progress in chosen], _ready_for(state, role)
    # Steps that have passed may be applied, and checked, while the others are reworked.
    if role is not Role.EXECUTOR and steps != ready:
        message = f"a grouped batch runs its {role} once, over {', '.join(ready)} together"
        raise Refused("grouping", message, NEXT)
    if steps != ready[: len(steps)]:
        message = f"the executor applies steps in plan order: {', '.join(ready)}"
        raise Refused("plan_order", message, NEXT)
    if role is Role.CRITIC and (behind := [p for p in _active(state) if Role.PRODUCER in p.ready]):
        message = f"a grouped batch's critic waits for the producer of step {behind[0].step.id}"
        raise Refused("grouping", message, NEXT)
    return steps


def _check_step(state: State, role: Role, progress: Progress, worker: str | None) -> None:
    def refuse(rule: str, message: str) -> Refused:
        return Refused(rule, message, NEXT)

    step = progress.step.id
    if state.failed and progress not in _counting(state):
        failed = state.failed
        message = f"the batch has failed at step {failed.step.id}: {failed.failure}"
        raise Refused("batch_failed", message, to_run("batch", "close"))
    if role not in chain(progress.step):
        raise refuse("chain", f"the chain of step {step} has no {role}")
    if role is Role.SECURITY and progress.security_done:
        raise refuse("security_gate", f"step {step} has had its one security review")
    if role not in progress.ready:
        waits = f"it waits for its {progress.ready[0]}" if progress.ready else "it is complete"
        if role is Role.SECURITY:
            raise refuse("security_gate", f"the critic has not passed step {step}: {waits}")
        if role is Role.EXECUTOR and not progress.applied:
            raise refuse("unreviewed_step", f"step {step} has not passed review: {waits}")
        raise refuse("chain", f"no {role} is due for step {step}: {waits}")
    if progress not in _active(state):
        first = _active(state)[0].step.id
        raise refuse("per_step", f"the batch is per-step, and the chain of {first} comes first")
    if step not in _ready_for(state, role):
        message = f"step {step} waits for a turn that is in flight"
        raise Refused("turn_in_flight", message, to_run("wait"))
    earlier = progress.workers.get(role)
    if role in (Role.PRODUCER, Role.CRITIC) and worker and earlier and worker != earlier:
        raise refuse("reflect", f"step {step} goes back to the same {role}, {earlier}")


def _counting(state: State) -> list[Progress]:
    """The steps before the one at which the batch has failed."""
    return list(takewhile(lambda progress: not progress.failure, state.steps))


def _active(state: State) -> list[Progress]:
    unfinished = [progress for progress in _counting(state) if progress.ready]
    return unfinished[:1] if state.ungrouped_because else unfinished


def _ready_for(state: State, role: Role) -> list[str]:
    """The steps that wait for this role, and that no turn in flight keeps from it."""
    if role is Role.EXECUTOR and any(turn.role is role for turn in state.in_flight.values()):
        return []
    beside = {Role.SCOUT, *(set(_AFTER_EXECUTOR) - {role} if role in _AFTER_EXECUTOR else ())}
    held = {step for t in state.in_flight.values() if t.role not in beside for step in t.steps}
    return [p.step.id for p in _active(state) if role in p.ready and p.step.id not in held]
