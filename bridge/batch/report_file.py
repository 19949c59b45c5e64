"""Reading a worker's report. Only a verdict that plainly says so passes a step."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, ValidationError

from bridge.batch.documents import Document, fault_in, objects, plain_word
from bridge.batch.events import REVIEWERS, Role

_KEYS = {"verdicts", "failed_step", "batch_recommendation"}
_Verdict = Annotated[
    Literal["pass", "fix_required"], BeforeValidator(lambda value: plain_word(str(value)))
]


class _Pair(Document):
    spec_compliance: _Verdict | None = None
    quality: _Verdict | None = None


class Recommendation(Document):
    steps: Annotated[int, Field(ge=1, le=10**6)]
    reason: str = "no reason given"


class Report(NamedTuple):
    passed: dict[str, bool]
    failed_step: str | None
    recommendation: Recommendation | None
    gaps: list[str]
    """What is missing, and so counts as fix_required."""
    faults: list[str]
    """What is there, but can't be understood."""


def read_report(text: str, role: Role, steps: Sequence[str]) -> Report:
    report = Report({}, None, None, [], [])
    data = _last_object(text, report.faults)
    if role in REVIEWERS or (role in (Role.VERIFIER, Role.VISUAL) and "verdicts" in data):
        _read_verdicts(data.get("verdicts", {}), role, steps, report)
    if role is Role.EXECUTOR:
        named = str(data.get("failed_step") or "none").strip()
        if named not in steps and named.lower() != "none":
            report.faults.append(f"failed_step: {named[:80]!r} is none of {', '.join(steps)}")
        # In doubt, no step is known to have been applied.
        failed = steps[0] if report.faults else named if named in steps else None
        report = report._replace(failed_step=failed)
    if role is Role.PRODUCER and (written := data.get("batch_recommendation")):
        try:
            report = report._replace(recommendation=Recommendation.model_validate(written))
        except ValidationError as error:
            report.faults.append(f"batch_recommendation: {fault_in(error)}")
    return report


def _last_object(text: str, faults: list[str]) -> dict[str, Any]:
    """The last object with a key of ours. One that follows it, broken, may be the real ending."""
    last: dict[str, Any] = {}
    broken, ends_at = None, 0
    for found, end in objects(text):
        if isinstance(found, dict) and _KEYS & set(map(plain_word, found)):
            last, broken, ends_at = {plain_word(k): v for k, v in found.items()}, None, end
        elif isinstance(found, ValueError):
            broken = broken or found
    if broken and any(f'"{key}"' in text[ends_at:].lower() for key in _KEYS):
        faults.append(f"its JSON is not valid: {broken}")
        return {}
    return last


def _read_verdicts(written: object, role: Role, steps: Sequence[str], report: Report) -> None:
    verdicts = {key.strip(): v for key, v in written.items()} if isinstance(written, dict) else {}
    bare_pair = bool(set(map(plain_word, verdicts)) & _Pair.model_fields.keys())
    # The checks after the executor owe no verdict, but a fix_required of theirs counts.
    owed = role in REVIEWERS
    for step in steps:
        given = verdicts.get(step, verdicts if bare_pair and (len(steps) == 1 or not owed) else {})
        try:
            pair = _Pair.model_validate(given)
        except ValidationError as error:
            report.faults.append(f"step {step}: verdicts: {fault_in(error)}")
            report.passed[step] = False
            continue
        words = {field: getattr(pair, field) for field in _Pair.model_fields}
        missing = [field for field, word in words.items() if word is None and owed]
        report.passed[step] = not missing and "fix_required" not in words.values()
        if missing:
            what = (
                "one pair was given for several steps" if bare_pair and steps[1:] else "is missing"
            )
            report.gaps.append(f"step {step}: verdicts.{missing[0]}: {what}, so fix_required")
