"""Effort levels, and how a class or a baseline becomes one."""

from enum import StrEnum


class Effort(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    XHIGH = "xhigh"
    MAX = "max"

    @property
    def rung(self) -> int:
        return list(Effort).index(self)


class EffortClass(StrEnum):
    BASELINE = "baseline"
    ELEVATED = "elevated"


def higher(one: Effort, other: Effort) -> Effort:
    return one if one.rung >= other.rung else other


def declared_baseline(*candidates: str | None) -> Effort | None:
    """The first candidate that is a level, held to medium..xhigh."""
    for candidate in candidates:
        if (word := (candidate or "").strip().lower()) in list(Effort):
            return Effort.XHIGH if word == Effort.MAX else higher(Effort(word), Effort.MEDIUM)
    return None


def resolve(asked: Effort | EffortClass, baseline: Effort) -> Effort:
    """The level that `asked` stands for. Elevated is one rung up, and at most xhigh."""
    if isinstance(asked, Effort):
        return asked
    if asked is EffortClass.BASELINE:
        return baseline
    return list(Effort)[min(baseline.rung + 1, Effort.XHIGH.rung)]
