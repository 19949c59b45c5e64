"""A plan's steps, and the rules on how many make a batch and whether they may be grouped."""

import re
import unicodedata
from collections.abc import Sequence, Set
from enum import StrEnum
from itertools import combinations, takewhile
from typing import NamedTuple

MAX_STEPS = 3
_FURTHER_STEPS = 2
# A list in one string, a remark, line numbers, a placeholder, or a path outside the project.
_DOUBTFUL = re.compile(r"[,:`]| \(|\.\.\.|^/|^(?:tbd|todo|unknown|various|none|n/a|-)$")
_PATTERN = re.compile(r"[*?{]")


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
        if why := unbounded_because(step):
            return f"unbounded: {step.id} {why}"
    for one, other in combinations(steps, 2):
        if shared := _shared_path(one, other):
            return f"overlap: {one.id} and {other.id} share the file {shared}"
        for needing, needed in ((one, other), (other, one)):
            if needed.id in needing.needs:
                return f"overlap: {needing.id} needs {needed.id}"
    return None


def unbounded_because(step: Step) -> str | None:
    """Why its `files` don't tell what the step touches, or None if they do."""
    if not step.files:
        return "lists no files"
    if any(map(_PATTERN.search, step.files)):
        return "lists a pattern, not files"
    if doubtful := next(filter(_DOUBTFUL.search, step.files), None):
        return f"lists {doubtful!r}, which may be no path in the project"
    return None


def folded(path: str) -> str:
    """Letter case and the form of accents are dropped, since on macOS they make no difference."""
    return unicodedata.normalize("NFC", path).casefold()


def is_within(path: str, listed: Set[str]) -> bool:
    """A folder holds the files below it, and `.` holds them all."""
    while path:
        if path in listed:
            return True
        path = path.rpartition("/")[0]
    return "." in listed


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
    for outer, inner in ((one, other), (other, one)):
        listed = set(outer.files)
        for path in inner.files:
            if is_within(path, listed):
                return path
    return None
