"""The JSON of a report: the keys of its role, and the object that every Phanes agent ends with."""

import re
from collections.abc import Collection, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, ValidationError

from bridge.phanes.batch.documents import (
    OBJECT_OPENING,
    Document,
    fault_in,
    objects,
    plain_word,
    step_named,
)
from bridge.phanes.batch.report_lines import FAILURE, is_bare_failure

# What shows that a key was meant, in JSON too broken or too differently shaped to be read.
_TRACES = {
    "batch_recommendation": r"""["']batch.?recommendation["']\s*:(?!\s*null)""",
    "verdicts": r"""["']verdicts["']\s*:|:\s*["']fix.required["']|["']verdict["']\s*:\s*["']fail""",
    "failed_step": r"""["']failed.?steps?["']\s*:""",
}
# By pattern, so that a failure still counts in an object with a stray comma.
_NEXT_AGENT = re.compile(r"""["']next.?agent["']\s*:\s*["']([^"'\n]{0,200})["']""", re.I)
_BARE_RECOMMENDATION = re.compile(r"""batch.?recommendation["'*`]*:[*`\s]*(?:json\s*)?\{""", re.I)
_FAILURE_AS_VALUE = re.compile(rf"fix.required|'{FAILURE}'(?!:)", re.I)
_HEADING_OR_FENCE = re.compile(r"^(?:#|```|~~~).*", re.M)
_HANDOFF_HEADING = re.compile(r"^#(?!.*verdict).*", re.M | re.I)
_FENCE_MARK = re.compile(r"(?:```|~~~)\w*")


def _last_line(text: str) -> str:
    lines = _FENCE_MARK.sub("", text).splitlines()
    return next((line for line in reversed(lines) if re.search(r"[^\W_]", line)), "")


def _is_failure(value: object) -> bool:
    return bool(re.match(rf"\W*+{FAILURE}", str(value), re.I))


def _verdict_word(value: object) -> str:
    return "fix_required" if _is_failure(value) else plain_word(str(value))


_Verdict = Annotated[Literal["pass", "fix_required"], BeforeValidator(_verdict_word)]


class _Pair(Document):
    spec_compliance: _Verdict | None = None
    quality: _Verdict | None = None


class Recommendation(Document):
    steps: Annotated[int, Field(ge=1, le=10**6)]
    reason: str = "no reason given"


class Verdicts(NamedTuple):
    passed: dict[str, bool]
    """For each step whose verdict is stated."""
    gaps: list[str]
    faults: list[str]


class Found(NamedTuple):
    data: dict[str, Any]
    may_be_quoted: bool
    """Its sentence goes on after it, or more prose follows and then a Phanes closing object."""


class ReportJson:
    def __init__(self, text: str) -> None:
        self._text = text
        self._objects = list(objects(text))

    @property
    def closing(self) -> dict[str, Any]:
        """The last object, if it can be read."""
        last = self._objects[-1][0] if self._objects else None
        return _plain_keys(last) if isinstance(last, dict) else {}

    @property
    def hands_back(self) -> bool:
        """Whether its `next_agent` is `fix_required`, or its closing object's `verdict` is."""
        agents = _NEXT_AGENT.findall(self._text)
        next_agent = agents[-1] if agents else None
        return _is_failure(next_agent) or _is_failure(self.closing.get("verdict"))

    @property
    def report_path(self) -> str | None:
        for found, _ in reversed(self._objects):
            if isinstance(found, dict) and (path := _plain_keys(found).get("report_path")):
                return str(path)
        return None

    def last_with(self, keys: Collection[str]) -> Found:
        """Each of those keys, from the last object that has it.

        Raises ValueError if a trace of one follows them: they were then a mere quotation.
        """
        last: dict[str, Any] = {}
        broken, ends_at = None, 0
        for found, end in self._objects:
            if isinstance(found, ValueError):
                broken = broken or found
            elif ours := {k: v for k, v in _plain_keys(found).items() if k in keys}:
                last |= ours
                broken, ends_at = None, end
        rest = _NEXT_AGENT.sub("", self._text[ends_at:])
        for key in keys:
            if re.search(_TRACES[key], rest, re.I):
                misshapen = f'it must end in a JSON object with "{key}" at its top level'
                raise ValueError(f"its JSON is not valid: {broken}" if broken else misshapen)
        after = rest.partition("{")[0]
        if not _NEXT_AGENT.search(self._text, ends_at):
            after = after.partition("\n")[0]
        return Found(last, may_be_quoted=bool(re.search(r"\w", _HEADING_OR_FENCE.sub("", after))))

    def last_line_after(self, keys: Collection[str]) -> str:
        """Return the last line of words after the last object with one of those keys, or "".

        A Phanes agent's closing object, and a heading above it, are not counted as words.
        """
        start = 0
        for found, end in self._objects:
            if isinstance(found, dict) and any(key in keys for key in _plain_keys(found)):
                start = end
        rest = self._text[start:]
        has_closing = "next_agent" in self.closing and self._objects[-1][1] > start
        if has_closing and not _last_line(self._text[self._objects[-1][1] :]):
            before = max(start, self._objects[-2][1] if len(self._objects) > 1 else 0)
            opening = OBJECT_OPENING.search(self._text, before)
            rest = self._text[start : opening.start() if opening else None]
            rest = _HANDOFF_HEADING.sub("", rest)
        return _last_line(rest)

    def recommendation(self) -> Recommendation | None:
        """Raises ValueError if there is one that can't be read."""
        written = self._bare_recommendation()
        if written is None:
            written = self.last_with(["batch_recommendation"]).data.get("batch_recommendation")
        try:
            return Recommendation.model_validate(written) if written else None
        except ValidationError as error:
            raise ValueError(f"batch_recommendation: {fault_in(error)}") from None

    def _bare_recommendation(self) -> dict[str, Any] | None:
        """A Phanes architect writes the key and its value with no braces around them."""
        mentions = list(_BARE_RECOMMENDATION.finditer(self._text))
        if not mentions:
            return None
        rest = self._text[mentions[-1].end() - 1 :]
        if not re.match(r'\{\s*"', rest) or re.search(_TRACES["batch_recommendation"], rest, re.I):
            return None
        value, _ = next(objects(rest))
        return value if isinstance(value, dict) else None


def read_verdicts(written: object, steps: Sequence[str], owed: bool) -> Verdicts:
    """A reviewer owes both words for each step. For the checks after it, one will do."""
    # A step may be named twice. Failures come last, so that they stand.
    entries = sorted(_table(written).items(), key=lambda entry: _holds_failure(entry[1]))
    by_step = {step_named(key, steps): value for key, value in entries}
    is_one_pair = any(plain_word(key) in _Pair.model_fields for key in by_step)
    too_few = is_one_pair and owed and len(steps) > 1
    read = Verdicts({}, [], [])
    for step in steps:
        given = by_step.get(step, by_step if is_one_pair else {})
        if isinstance(given, str) and not owed:
            given = {"quality": given}
        try:
            pair = _Pair.model_validate(given)
        except ValidationError as error:
            read.faults.append(f"step {step}: verdicts: {fault_in(error)}")
            read.passed[step] = False
            continue
        words = {field: getattr(pair, field) for field in _Pair.model_fields}
        missing = [field for field, word in words.items() if word is None]
        if "fix_required" in words.values() or (owed and _holds_failure(given)):
            read.passed[step] = False
        elif too_few and step not in by_step:
            cause = "one pair was given for several steps"
            read.gaps.append(f"step {step}: verdicts: {cause}, so fix_required")
        elif owed and missing:
            read.gaps.append(f"step {step}: verdicts.{missing[0]}: is missing, so fix_required")
        elif "pass" in words.values():
            read.passed[step] = True
    if all(read.passed.values()) and _FAILURE_AS_VALUE.search(repr(written)):
        if owed:  # it may be meant for any step that has no verdict
            read.passed.update({step: False for step in steps if step not in read.passed})
        else:
            read.faults.append("verdicts: a failure is in no step's spec_compliance or quality")
    for key, value in by_step.items():
        if key not in steps and not is_one_pair and _holds_failure(value):
            read.gaps.append(
                f"verdicts: {key} is no step of this turn, so its failure is not taken"
            )
    return read


def _holds_failure(entry: object) -> bool:
    """Whether it is the bare word for a failure, or has that under any key."""
    values = entry.values() if isinstance(entry, dict) else [entry]
    return any(map(is_bare_failure, values))


def _table(written: object) -> dict[str, Any]:
    """The verdicts by step, also from a list whose entries each name their step."""
    if not isinstance(written, list):
        return written if isinstance(written, dict) else {}
    entries = [_plain_keys(entry) for entry in written if isinstance(entry, dict)]
    table = {str(entry.get("step", entry.get("id"))): entry for entry in entries}
    return table if len(table) == len(written) else {}


def _plain_keys(found: dict[str, Any]) -> dict[str, Any]:
    return {plain_word(key): value for key, value in found.items()}
