"""The lines in which a report states an outcome, such as `Verdict: FAIL`. Prose is never read."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from bridge.phanes.batch.documents import step_named

FAILURE = r"(?:fail(?:ed|s|ure)?|fix.?required)\b(?!-\w)"
_FENCE = re.compile(r"\s*(?:`{3,}[^`]*|~{3,}.*)")
_EMPHASIS = re.compile(r"[*_`]")
# Bullets, numbers, headings and emoji may come first, but no mark of a quotation or comment.
_LEAD = r"""(?:[^\w"'“”‘«<~]|\d)*+"""  # noqa: RUF001
_LABEL = re.compile(
    _LEAD + r"(?P<label>(?:(?:final|overall|visual) +)?verdict|visual)\b *+(?P<rest>\W.*|$)"
)
_WORD = re.compile(
    rf"\W*+(?:(?P<fails>{FAILURE})|(?P<unverified>unverified\b)|pass(?:ed)?\b *(?P<rest>.*))"
)
# "PASS | FAIL" is a form that was not filled in, and "pass if it builds" is prose.
_QUALIFIED = re.compile(r"^(?:[\w/?]|\| *\w)|\b(?:fail\w*|if|but|except|unless|partial\w*)\b")
_NO_FAILURES = re.compile(r"\b(?:0|no|none|zero) (?:\w+ )?fail\w*")
# Behind other words: "Step 2.1 verdict: FAIL", "Verdict (home): FAIL", or in a summary.
_INSIDE = re.compile(
    rf"""(?:verdict[^:"']{{0,40}}: *+\W{{0,9}}(?P<fails>{FAILURE})"""
    r"""|(?:\. |: ")visual: *+unverified\b)(?! \w)"""
)
_REPORTED = re.compile(r"\b(?:last|previous\w*|earlier|prior|was|said)\b[^.]*$|~~")


class _Said(Enum):
    PASS = auto()
    FAIL = auto()
    UNVERIFIED = auto()
    FAIL_IN_FENCE = auto()
    FAIL_IN_PART = auto()
    OTHER = auto()
    """A verdict that is none of these, such as BLOCKED."""


class Statements(NamedTuple):
    passes: bool
    fails: bool
    may_fail: bool
    """A failure that may be quoted: it stands in a fence or a table, or behind other words."""
    unverified: bool


def is_bare_failure(value: object) -> bool:
    """Whether it is the word for a failure, and no other word."""
    return bool(re.fullmatch(rf"\W*+{FAILURE}\W*+", str(value), re.I))


def own_words(text: str) -> str:
    """The report less the lines that it quotes, and less a quote or fence around all of it."""
    lines = [line.strip() for line in text.lstrip("\ufeff").splitlines() if line.strip()]
    if all(line.startswith(">") for line in lines):
        lines = [line[1:].strip() for line in lines]
    if _is_one_fence(lines):
        lines = lines[1:-1]
    return "\n".join(line for line in lines if line and not line.startswith(">"))


def statements(text: str, steps: Sequence[str], is_visual_check: bool) -> Statements:
    """A pass counts only if no other line of the worker's own gives another verdict."""
    said = set(_lines_said(text, [step.lower() for step in steps], is_visual_check))
    passes = _Said.PASS in said and not said & {_Said.FAIL_IN_PART, _Said.OTHER}
    return Statements(
        passes=passes,
        fails=_Said.FAIL in said,
        may_fail=not passes and bool(said & {_Said.FAIL_IN_FENCE, _Said.FAIL_IN_PART}),
        unverified=_Said.UNVERIFIED in said,
    )


def _is_one_fence(lines: list[str]) -> bool:
    fences = [line for line in lines if _FENCE.fullmatch(line)]
    if len(fences) < 2 or (fences[0], fences[-1]) != (lines[0], lines[-1]):
        return False
    # A second fence that is shorter, or that names a language, does not close the first.
    return len(fences) == 2 or fences[1] != fences[-1]


def _lines_said(text: str, steps: Sequence[str], is_visual_check: bool) -> Iterator[_Said | None]:
    in_fence, heading = False, ""
    for line in text.lower().split("\n"):
        if _FENCE.fullmatch(line):
            in_fence = not in_fence
            continue
        bare = _EMPHASIS.sub("", line).expandtabs(1)
        labelled = _LABEL.match(bare) or (heading and _LABEL.match(f"{heading} - {bare}"))
        heading = ""
        if labelled and labelled["rest"].strip() in ("", ":") and labelled["label"] != "visual":
            heading = labelled["label"]
            continue
        said = _labelled(labelled, is_visual_check) if labelled else None
        said = said or _inside(bare) or _in_a_table(line, steps)
        if not in_fence or said is _Said.UNVERIFIED:
            yield said
        elif said in (_Said.FAIL, _Said.FAIL_IN_PART):
            yield _Said.FAIL_IN_FENCE


def _labelled(line: re.Match[str], is_visual_check: bool) -> _Said | None:
    # From another role, "Visual: pass" is one item on its list.
    is_whole = is_visual_check or not line["label"].startswith("visual")
    word = _WORD.match(line["rest"])
    if not word:
        is_verdict = line["label"] != "visual" and line["rest"].startswith(":")
        return _Said.OTHER if is_whole and is_verdict else None
    if word["unverified"]:
        return _Said.UNVERIFIED
    if word["fails"]:
        return _Said.FAIL if is_whole else _Said.FAIL_IN_PART
    if not is_whole:
        return None
    return _Said.OTHER if _QUALIFIED.search(_NO_FAILURES.sub("", word["rest"])) else _Said.PASS


def _inside(line: str) -> _Said | None:
    found = _INSIDE.search(line)
    if not found or _REPORTED.search(line[: found.start()][-80:]):
        return None
    return _Said.FAIL_IN_PART if found["fails"] else _Said.UNVERIFIED


def _in_a_table(line: str, steps: Sequence[str]) -> _Said | None:
    """A row that opens with one of the steps, and has the bare word for a failure as a cell."""
    first, *cells = re.sub(r"[*`]", "", line).removeprefix("|").split("|")
    has_failure = any(map(is_bare_failure, cells))
    return _Said.FAIL_IN_PART if has_failure and step_named(first.strip(), steps) in steps else None
