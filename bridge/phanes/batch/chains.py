"""Which turns are due, and which the rules forbid."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput, Refused, did_you_mean
from bridge.phanes.batch.advice import NEXT, to_close_failed, to_wait
from bridge.phanes.batch.events import CHECKS, Role
from bridge.phanes.batch.state import Progress, State, chain


class Due(NamedTuple):
    role: Role
    steps: list[str]


def due(state: State) -> list[Due]:
    """The turns to run now: the earliest role that any step waits for, over all that do."""
    waited_for = [role for role in Role if any(role in p.ready for p in _active(state))]
    if waited_for and waited_for[0] not in CHECKS:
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
            raise InvalidInput(ErrorCode.UNKNOWN_STEP, message, NEXT)
        if step not in own:
            message = f"step {step} is not in this batch, which has {', '.join(own)}"
            raise Refused(ErrorCode.BATCH_SIZE, message, NEXT)
    return [progress for progress in state.steps if progress.step.id in ids]


def check_turn(state: State, role: Role, ids: Sequence[str], worker: str | None) -> list[str]:
    """The turn's steps in plan order; with no `ids`, those that wait for the role.

    Raises Refused, naming the rule, if it may not run now.
    """
    if role is Role.SCOUT:
        return list(ids)
    ready = _ready_for(state, role)
    chosen = in_batch(state, ids or ready or _likely_meant(state, role))
    for progress in chosen:
        _check_step(state, role, progress, worker)
    steps = [progress.step.id for progress in chosen]
    waiting = [progress.step.id for progress in chosen if role in progress.ready]
    if not ids and not waiting:
        message = f"no {role} is due, so a further one needs its steps named"
        raise InvalidInput(ErrorCode.BAD_OPTION, message, f"add --steps {','.join(steps)}")
    # Steps that have passed may be applied, and checked, while the others are reworked.
    if role is not Role.EXECUTOR and waiting and waiting != ready:
        message = f"a grouped batch runs its {role} once, over {', '.join(ready)} together"
        raise Refused(ErrorCode.GROUPING, message, NEXT)
    if waiting != ready[: len(waiting)]:
        message = f"the executor applies steps in plan order: {', '.join(ready)}"
        raise Refused(ErrorCode.PLAN_ORDER, message, NEXT)
    if role is Role.CRITIC and (behind := [p for p in _active(state) if Role.PRODUCER in p.ready]):
        message = f"a grouped batch's critic waits for the producer of step {behind[0].step.id}"
        raise Refused(ErrorCode.GROUPING, message, NEXT)
    return steps


def _check_step(state: State, role: Role, progress: Progress, worker: str | None) -> None:
    def refuse(rule: ErrorCode, message: str) -> Refused:
        return Refused(rule, message, NEXT)

    step = progress.step.id
    if state.failed and progress not in _counting(state):
        failed = state.failed
        message = f"the batch has failed at step {failed.step.id}: {failed.failure}"
        raise Refused(ErrorCode.BATCH_FAILED, message, to_close_failed(state))
    if role not in chain(progress.step):
        raise refuse(ErrorCode.CHAIN, f"the chain of step {step} has no {role}")
    if role is Role.SECURITY and progress.security_done:
        raise refuse(ErrorCode.SECURITY_GATE, f"step {step} has had its one security review")
    if role not in progress.ready and not _follows_producer(progress, role):
        waits = f"it waits for its {progress.ready[0]}" if progress.ready else "it is complete"
        if role is Role.SECURITY:
            raise refuse(ErrorCode.SECURITY_GATE, f"the critic has not passed step {step}: {waits}")
        if role is Role.EXECUTOR and not progress.applied:
            raise refuse(ErrorCode.UNREVIEWED_STEP, f"step {step} has not passed review: {waits}")
        raise refuse(ErrorCode.CHAIN, f"no {role} is due for step {step}: {waits}")
    if progress not in _active(state):
        first = _active(state)[0].step.id
        raise refuse(
            ErrorCode.PER_STEP, f"the batch is per-step, and the chain of {first} comes first"
        )
    if _is_held(state, role, step):
        message = f"step {step} waits for a turn that is in flight"
        raise Refused(ErrorCode.TURN_IN_FLIGHT, message, to_wait(state))
    earlier = progress.workers.get(role)
    is_rework = role in (Role.PRODUCER, Role.CRITIC) and role in progress.ready and earlier
    the_same = progress.producers if role is Role.PRODUCER else {earlier}
    if is_rework and worker and worker not in the_same:
        raise refuse(ErrorCode.REFLECT, f"step {step} goes back to the same {role}, {earlier}")


def _follows_producer(progress: Progress, role: Role) -> bool:
    """A patch author may follow the architect, until the critic has its turn."""
    return role is Role.PRODUCER and role in chain(progress.step) and Role.CRITIC in progress.ready


def _likely_meant(state: State, role: Role) -> list[str]:
    """The steps for a role that is not due, so that its refusal can name the rule."""
    candidates = _active(state) or ([state.failed] if state.failed else state.steps)
    fitting = [progress for progress in candidates if role in chain(progress.step)]
    return [progress.step.id for progress in fitting or candidates]


def _counting(state: State) -> list[Progress]:
    """The steps before the one at which the batch has failed."""
    return list(takewhile(lambda progress: not progress.failure, state.steps))


def _active(state: State) -> list[Progress]:
    unfinished = [progress for progress in _counting(state) if progress.ready]
    return unfinished[:1] if state.ungrouped_because else unfinished


def _ready_for(state: State, role: Role) -> list[str]:
    """The steps that wait for this role, and that no turn in flight keeps from it."""
    waiting = [progress.step.id for progress in _active(state) if role in progress.ready]
    return [step for step in waiting if not _is_held(state, role, step)]


def _is_held(state: State, role: Role, step: str) -> bool:
    """Whether a turn in flight keeps this role from the step."""
    for turn in state.in_flight.values():
        second_executor = role is Role.EXECUTOR and turn.role is Role.EXECUTOR
        early_critic = role is Role.CRITIC and turn.role is Role.PRODUCER
        if second_executor or early_critic:
            return True
        runs_beside = turn.role is Role.SCOUT or {turn.role, role} == set(CHECKS)
        if step in turn.steps and not runs_beside:
            return True
    return False
