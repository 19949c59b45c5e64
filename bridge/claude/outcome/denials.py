"""Finds the tool calls that an invocation was denied, and why each was denied.

The result lists the calls, but only the transcripts give the reasons. Without a result, the
transcripts give the calls too.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from pathlib import PurePath
from typing import NamedTuple

from bridge.claude.outcome.result import Result
from bridge.claude.transcript import entries
from bridge.claude.transcript.entries import Entry, field
from bridge.model.tool_calls import Call
from bridge.util.text import replace_surrogates
from bridge.util.values import is_too_deep, with_texts

_FORBIDDEN = r"has been denied\.|denied by your permission settings|hook error|in plan mode"
_DENIED_BY_PATH = "<tool_use_error>File is in a directory that is denied"
_NOT_ASKED = "running in don't ask mode"
_ALWAYS_ASKED = r"which is a sensitive file|The path is outside the working directories"
_BLOCKED_PATH = r" in '(.{1,4096}?)' was blocked\..{1,200}? for this session: '(.+?)'"


class Cause(Enum):
    FORBIDDEN = auto()
    """A deny rule, a hook, plan mode or the caller's decision stopped the call on purpose."""
    NOT_ALLOWED = auto()
    """The call lacked a permission, which an allow rule would give."""
    NOT_APPROVED = auto()
    """The call needs an approval, whatever the allow rules say."""


class Denial(NamedTuple):
    call: Call
    cause: Cause = Cause.NOT_ALLOWED
    at: float | None = None
    """When the model made the call, if the transcript shows that."""


def denials_of(result: Result | None, transcripts: Iterable[Entry]) -> list[Denial]:
    """Return the denied calls."""
    seen = dict(_in_transcripts(transcripts))
    if result is None:
        return list(seen.values())
    denials = []
    for listed in result.permission_denials:
        call = Call(field(listed, str, "tool_name"), field(listed, dict, "tool_input"))
        known = seen.pop(field(listed, str, "tool_use_id"), None)
        denials.append(known._replace(call=call) if known else Denial(call))
    # An old release doesn't list a call that a rule for its path has stopped.
    return denials + [one for one in seen.values() if one.cause is Cause.FORBIDDEN]


def _in_transcripts(transcripts: Iterable[Entry]) -> Iterator[tuple[str, Denial]]:
    """Yield each denied call with its id."""
    unanswered: dict[str, tuple[Entry, float | None]] = {}
    for entry in transcripts:
        for use in entries.blocks(entry, "tool_use"):
            unanswered[field(use, str, "id")] = use, entries.written_at(entry)
        for answer in entries.blocks(entry, "tool_result"):
            call_id = field(answer, str, "tool_use_id")
            use, at = unanswered.pop(call_id, ({}, None))
            if use and answer.get("is_error") and (cause := _cause(entry, answer)):
                yield call_id, Denial(_as_call(use), cause, at)


def _cause(entry: Entry, answer: Entry) -> Cause | None:
    """Return why a call was denied, or None if it ran and failed."""
    text, kind = field(answer, str, "content"), field(entry, str, "toolDenialKind")
    if not kind:
        return Cause.FORBIDDEN if text.startswith(_DENIED_BY_PATH) else None
    if _NOT_ASKED in text:
        return Cause.NOT_ALLOWED
    if kind == "permission-rule" or re.search(_FORBIDDEN, text[-500:]):
        return Cause.FORBIDDEN
    by_ask_rule = field(entry, str, "permissionDecision", "ruleSource")
    return Cause.NOT_APPROVED if by_ask_rule or _is_always_asked(text) else Cause.NOT_ALLOWED


def _is_always_asked(text: str) -> bool:
    """True if no rule could allow the denied call: it names a sensitive file or an outside path."""
    # An old release says "was blocked" of a path inside the folder too.
    if blocked := re.search(_BLOCKED_PATH, text):
        return not PurePath(blocked[1]).is_relative_to(blocked[2])
    return bool(re.search(_ALWAYS_ASKED, text))


def _as_call(use: Entry) -> Call:
    given = field(use, dict, "input")
    return Call(
        field(use, str, "name"), {} if is_too_deep(given) else with_texts(given, replace_surrogates)
    )
