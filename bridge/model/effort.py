"""Effort levels, and how an effort class resolves to a level."""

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
    """An effort that is given relative to the baseline, and not as a level."""

    BASELINE = "baseline"
    ELEVATED = "elevated"


def higher(one: Effort, other: Effort) -> Effort:
    return one if one.rung >= other.rung else other


def declared_baseline(*candidates: str | None) -> Effort | None:
    """Return the first candidate that names a level, clamped to between medium and xhigh."""
    for candidate in candidates:
        if (word := (candidate or "").strip().lower()) in list(Effort):
            return Effort.XHIGH if word == Effort.MAX else higher(Effort(word), Effort.MEDIUM)
    return None


def resolve(asked: Effort | EffortClass, baseline: Effort) -> Effort:
    """Return the level that `asked` means. Elevated is one above the baseline, at most xhigh."""
    if isinstance(asked, Effort):
        return asked
    if asked is EffortClass.BASELINE:
        return baseline
    return list(Effort)[min(baseline.rung + 1, Effort.XHIGH.rung)]
