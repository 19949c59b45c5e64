"""A plan's steps, and the rules on how many make a batch and whether they may be grouped."""

import re
from collections.abc import Sequence
from enum import StrEnum
from itertools import combinations, takewhile
from typing import NamedTuple

MAX_STEPS = 3
_FURTHER_STEPS = 2
# A list in one string, a remark, line numbers, a placeholder, or a path outside the project.
_DOUBTFUL = r"[,:`]| \(|\.\.\.|^/|^(?:tbd|todo|unknown|various|none|n/a|-)$"


class Tier(StrEnum):
    T1 = "T1"
    T2 = "T2"
    T3 = "T3"


class Step(NamedTuple):
    id: str
    phase: str
    tier: Tier
    summary: str = ""
    files: Sequence[str] = ()
    """Normalised, so that equal paths are equal strings. With none, the step is unbounded."""
    needs: Sequence[str] = ()
    security: bool = False
    security_reviewer: bool = True
    screens: Sequence[str] = ()
    viewports: Sequence[str] = ()


def first_phase(plan: Sequence[Step]) -> list[Step]:
    """The steps that a batch may take: those at the head of the plan, up to its phase's end."""
    return list(takewhile(lambda step: step.phase == plan[0].phase, plan))


def gate_failure(steps: Sequence[Step]) -> str | None:
    """The condition that keeps these steps from being grouped, or None if they may be."""
    if len(steps) < 2:
        return "single step"
    for step in steps:
        if step.tier is Tier.T3:
            return f"tier: {step.id} is T3"
        if step.security:
            return f"security: {step.id} is a security step"
        if not step.files:
            return f"unbounded: {step.id} lists no files"
        if any(mark in path for path in step.files for mark in "*?{"):
            return f"unbounded: {step.id} lists a pattern, not files"
        if doubtful := next((path for path in step.files if re.search(_DOUBTFUL, path)), None):
            return f"unbounded: {step.id} lists {doubtful!r}, which may be no path in the project"
    for one, other in combinations(steps, 2):
        if shared := _shared_path(one, other):
            return f"overlap: {one.id} and {other.id} share the file {shared}"
        for needing, needed in ((one, other), (other, one)):
            if needed.id in needing.needs:
                return f"overlap: {needing.id} needs {needed.id}"
    return None


def clamp(
    plan: Sequence[Step], size: int, asked: int, in_flight: bool, context_heavy: bool
) -> str | None:
    """The clamp that keeps a batch at `size`, or None if the recommendation is adopted."""
    if asked == size:
        return None
    if asked > MAX_STEPS:
        return f"over {MAX_STEPS} steps"
    if asked > len(first_phase(plan)):
        return "across a phase"
    if in_flight:
        return "bridge turn in flight"
    if context_heavy:
        return "context heavy"
    if asked > size and not gate_failure(plan[:size]) and (why := gate_failure(plan[:asked])):
        return f"grouping gate, {why}"
    return None


def lookahead(plan: Sequence[Step], size: int) -> str | None:
    """The block for the planner. A batch that starts on a T1 step has no planner."""
    if plan[0].tier is Tier.T1:
        return None
    further = first_phase(plan)[size : size + _FURTHER_STEPS]
    lines = [f"Batch look-ahead: size {size}, steps {', '.join(step.id for step in plan[:size])}."]
    lines += [f"Further in this phase: {step.id} {step.summary}".strip() for step in further]
    lines.append(
        "If another size would serve better, put "
        '"batch_recommendation": {"steps": N, "reason": "..."} in the JSON that ends your report.'
    )
    return "\n".join(lines)


def _shared_path(one: Step, other: Step) -> str | None:
    """A folder holds the files below it, and `.` holds them all."""
    for pair in ((a, b) for a in one.files for b in other.files):
        for outer, inner in (pair, pair[::-1]):
            if outer in (inner, ".") or inner.startswith(f"{outer}/"):
                return inner
    return None
