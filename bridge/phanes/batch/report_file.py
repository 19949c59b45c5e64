"""Reading a worker's report. Only a verdict that plainly says so passes a step."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, ValidationError

from bridge.phanes.batch.documents import Document, fault_in, objects, plain_word, step_named
from bridge.phanes.batch.events import REVIEWERS, Role

_KEYS = {
    Role.PRODUCER: {"batch_recommendation"},
    Role.CRITIC: {"verdicts"},
    Role.SECURITY: {"verdicts"},
    Role.EXECUTOR: {"failed_step"},
    Role.VISUAL: {"verdicts", "failed_step"},
    Role.VERIFIER: {"verdicts", "failed_step"},
    Role.SCOUT: set(),
}
# What shows that a key was meant, in JSON too broken or too differently shaped to be read.
_TRACES = {
    "batch_recommendation": r"""["']batch.?recommendation["']\s*:""",
    "verdicts": r"""["']verdicts["']\s*:|:\s*["']fix.required["']""",
    "failed_step": r"""["']failed.?steps?["']\s*:""",
}
_NO_STEP = ("none", "null", "n/a")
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
    explicit: bool
    """It ends in the JSON of its role."""


def read_report(text: str, role: Role, steps: Sequence[str]) -> Report:
    faults: list[str] = []
    data = _last_object(text, _KEYS[role], faults)
    report = Report({}, _failed_step(data, steps, faults), None, [], faults, bool(data))
    if role in REVIEWERS or "verdicts" in data:
        _read_verdicts(data.get("verdicts", {}), role, steps, report)
    if report.failed_step and role is not Role.EXECUTOR:
        report.passed[report.failed_step] = False
    if written := data.get("batch_recommendation"):
        try:
            return report._replace(recommendation=Recommendation.model_validate(written))
        except ValidationError as error:
            faults.append(f"batch_recommendation: {fault_in(error)}")
    return report


def _last_object(text: str, keys: set[str], faults: list[str]) -> dict[str, Any]:
    """Those keys of the last object that has any. It is a mere quotation if a trace follows it."""
    last: dict[str, Any] = {}
    broken, ends_at = None, 0
    for found, end in objects(text):
        if isinstance(found, ValueError):
            broken = broken or found
        elif ours := {plain_word(k): v for k, v in found.items() if plain_word(k) in keys}:
            last, broken, ends_at = ours, None, end
    for key in sorted(keys):
        if re.search(_TRACES[key], text[ends_at:], re.I):
            misshapen = f'it must end in a JSON object with "{key}" at its top level'
            faults.append(f"its JSON is not valid: {broken}" if broken else misshapen)
            return {}
    return last


def _failed_step(data: dict[str, Any], steps: Sequence[str], faults: list[str]) -> str | None:
    named = str(data.get("failed_step") or "none").strip()
    if (step := step_named(named, steps)) in steps:
        return step
    if named.lower() not in _NO_STEP:
        faults.append(f"failed_step: {named[:80]!r} is none of {', '.join(steps)}")
    return None


def _read_verdicts(written: object, role: Role, steps: Sequence[str], report: Report) -> None:
    table = written if isinstance(written, dict) else {}
    verdicts = {step_named(key, steps): value for key, value in table.items()}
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
    if not owed and all(report.passed.values()) and "fix_required" in plain_word(str(written)):
        report.faults.append("verdicts: a fix_required is in no step's spec_compliance or quality")
