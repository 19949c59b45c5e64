"""A batch's state, as a pure function of its events."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from bridge.phanes.batch.events import (
    REVIEWERS,
    Began,
    Closed,
    Disposed,
    Disposition,
    Ended,
    Event,
    Opened,
    Resized,
    Role,
    SelfFixed,
)
from bridge.phanes.batch.plan import Step, Tier, gate_failure


@dataclass
class Progress:
    """How far one step has come."""

    step: Step
    ready: list[Role]
    """The roles that may take it now. With none left, it is complete or has failed."""
    loops: int = 0
    """How often it has been sent back."""
    security_done: bool = False
    applied: bool = False
    failure: str | None = None
    workers: dict[Role, str] = field(default_factory=dict)


@dataclass
class State:
    opened: Opened
    progress: dict[str, Progress]
    resized: Resized | None = None
    may_confirm: bool = False
    """The renegotiation came from a report, and no turn has begun since."""
    dispositions: list[Disposed] = field(default_factory=list)
    in_flight: dict[int | None, Began] = field(default_factory=dict)
    turns: list[tuple[Began, Ended]] = field(default_factory=list)
    remarks: Sequence[str] = ()
    """On the report of the turn that ended last."""
    reflect_loops: int = 0
    self_fixes: list[SelfFixed] = field(default_factory=list)
    closed: Closed | None = None

    @property
    def size(self) -> int:
        return self.resized.asked if self.resized and not self.resized.clamp else self.opened.size

    @property
    def steps(self) -> list[Progress]:
        return list(islice(self.progress.values(), self.size))

    @cached_property
    def ungrouped_because(self) -> str | None:
        """Kept, since it reads every path of the steps. `replay` never asks for it."""
        return gate_failure(self.opened.plan[: self.size])

    @property
    def failed(self) -> Progress | None:
        return next((progress for progress in self.steps if progress.failure), None)

    @property
    def chain_turns(self) -> int:
        return sum(began.role is not Role.SCOUT for began, _ in self.turns)


def chain(step: Step) -> list[Role]:
    """The turns that a step takes if every review passes."""
    calls_for = {
        Role.PRODUCER: step.tier is not Tier.T1,
        Role.CRITIC: True,
        Role.SECURITY: step.security and step.security_reviewer,
        Role.EXECUTOR: True,
        Role.VISUAL: bool(step.screens),
        Role.VERIFIER: step.tier is not Tier.T1,
    }
    return [role for role, wanted in calls_for.items() if wanted]


def replay(events: Sequence[Event]) -> State:
    opened, *later = events
    assert isinstance(opened, Opened)
    state = State(opened, {step.id: Progress(step, chain(step)[:1]) for step in opened.plan})
    for event in later:
        match event:
            case Resized():
                state.resized, state.may_confirm = event, event.from_report
            case Disposed():
                # It stands in for a free elevation whose handle has since lost its session.
                free = Disposed(event.step, event.letter, Disposition.ELEVATED, event.agent)
                state.dispositions = [*(one for one in state.dispositions if one != free), event]
            case Began():
                state.in_flight[event.turn_id], state.may_confirm = event, False
            case Ended():
                began, state.remarks = state.in_flight.pop(event.turn_id), event.remarks
                if event.reported:
                    _take_report(state, began, event)
            case SelfFixed():
                state.self_fixes.append(event)
            case Closed():
                state.closed = event
    return state


def _take_report(state: State, began: Began, ended: Ended) -> None:
    state.turns.append((began, ended))
    role, sent_back = began.role, []
    for progress in (state.progress[step] for step in began.steps if role is not Role.SCOUT):
        if began.worker:
            progress.workers[role] = began.worker
        progress.security_done |= role is Role.SECURITY
        if role not in progress.ready:
            continue  # a check that ran beside this one has sent the step back
        if role is Role.EXECUTOR and progress.step.id == ended.failed_step:
            progress.ready, progress.failure = [], "the executor could not apply it"
            break  # the steps after it don't count
        if ended.passed.get(progress.step.id, role not in REVIEWERS):
            _advance(progress, role)
        else:
            sent_back.append(progress)
    for progress in sent_back:
        _send_back(progress, state.opened.max_reflect_loops)
    state.reflect_loops += any(not progress.failure for progress in sent_back)


def _advance(progress: Progress, role: Role) -> None:
    roles = chain(progress.step)
    later = [
        one
        for one in roles[roles.index(role) + 1 :]
        if one is not Role.SECURITY or not progress.security_done
    ]
    if role is Role.EXECUTOR:
        progress.applied, progress.ready = True, later  # the checks after it run in any order
    elif progress.applied:
        progress.ready.remove(role)
    else:
        progress.ready = later[:1]


def _send_back(progress: Progress, max_loops: int) -> None:
    progress.loops += 1
    progress.applied = False
    progress.ready = chain(progress.step)[:1]
    if progress.loops > max_loops:
        progress.ready, progress.failure = [], f"still fix_required after {max_loops} Reflect loops"
