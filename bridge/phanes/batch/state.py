"""How far a batch and each of its steps have come."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from bridge.model.endings import TurnWarning
from bridge.phanes.batch.events import (
    Began,
    Closed,
    Disposed,
    Edited,
    Ended,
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
    executed: bool = False
    """Its chain has run: as far as the executor, or to its failure."""
    uncounted: list[int] = field(default_factory=list)
    """The ids of the executor's turns that were due again. They may have done part of the work."""
    workers: dict[Role, str] = field(default_factory=dict)
    """The latest in each role."""
    producers: set[str] = field(default_factory=set)
    sent_back_by: list[int] = field(default_factory=list)
    """The turns whose findings its rework must answer, as places in `State.turns`."""
    caveats: list[str] = field(default_factory=list)
    """What is doubtful about its passes since it was last applied."""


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
    warnings: list[TurnWarning] = field(default_factory=list)
    """Of the turn that ended last, and of those that ran beside it."""
    reflect_loops: int = 0
    self_fixes: list[SelfFixed] = field(default_factory=list)
    edits: dict[int | None, Edited] = field(default_factory=dict)
    """By turn, since the changes of a retried turn take in those of its first try."""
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
    def completed(self) -> list[str]:
        """The applied steps. In a strict batch, their checks must have been made too."""
        applied = [progress for progress in self.steps if progress.applied]
        return [one.step.id for one in applied if not (self.opened.strict and one.ready)]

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
