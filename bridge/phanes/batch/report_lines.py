"""The lines in which a report states an outcome, such as `Verdict: FAIL`. Prose is never read."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_FENCE = re.compile(r"\s*(?:`{3,}[^`]*|~{3,}.*)")
_EMPHASIS = re.compile(r"[*_`]")
# Bullets, numbers, headings and emoji may come first, but no mark of a quotation or comment.
_LEAD = r"""(?:[^\w"'“”‘«<~]|\d)*+"""  # noqa: RUF001
_LABEL = re.compile(
    _LEAD + r"(?:(?:final|overall|visual) +)?(?P<label>verdict|visual)\b *(?P<rest>.*)"
)
_WORD = re.compile(r"\W*+(?P<word>pass|fail|fix.?required|unverified)(?:ed)?\b *(?P<rest>.*)")
# "PASS | FAIL" is a form that was not filled in, and "pass if it builds" is prose.
_QUALIFIED = re.compile(r"^(?:[\w/?]|\| *\w)|\b(?:fail|if|but|except|unless)\b")


class Statements(NamedTuple):
    passes: bool
    fails: bool
    fails_in_fence: bool
    """A fence may hold the worker's own verdict, or a log that it quotes."""
    unverified: bool


def own_words(text: str) -> str:
    """The report less the lines that it quotes, and less a quote or fence around all of it."""
    lines = [line.strip() for line in text.lstrip("\ufeff").splitlines() if line.strip()]
    if all(line.startswith(">") for line in lines):
        lines = [line[1:].strip() for line in lines]
    if _is_one_fence(lines):
        lines = lines[1:-1]
    return "\n".join(line for line in lines if line and not line.startswith(">"))


def statements(text: str) -> Statements:
    plain, fenced = set(), set()
    for word, in_fence in _stated_words(text):
        if in_fence:
            fenced.add(word)
        else:
            plain.add(word)
    return Statements(
        passes="pass" in plain,
        fails="fail" in plain,
        fails_in_fence="fail" in fenced,
        unverified="unverified" in plain | fenced,
    )


def _is_one_fence(lines: list[str]) -> bool:
    fences = [line for line in lines if _FENCE.fullmatch(line)]
    if len(fences) < 2 or (fences[0], fences[-1]) != (lines[0], lines[-1]):
        return False
    # A second fence that is shorter, or that names a language, does not close the first.
    return len(fences) == 2 or fences[1] != fences[-1]


def _stated_words(text: str) -> Iterator[tuple[str, bool]]:
    in_fence = under_heading = False
    for line in text.lower().split("\n"):
        if _FENCE.fullmatch(line):
            in_fence = not in_fence
            continue
        bare = _EMPHASIS.sub("", line).expandtabs(1)
        said = bare if under_heading else ""
        under_heading = False
        if labelled := _LABEL.match(bare):
            rest = labelled["rest"]
            under_heading = labelled["label"] == "verdict" and rest in ("", ":")
            said = "" if rest[:1].isalnum() else rest  # "visual fail states" is prose
        if word := _word(said):
            yield word, in_fence


def _word(said: str) -> str | None:
    found = _WORD.match(said)
    if not found:
        return None
    if found["word"] == "pass":
        return None if _QUALIFIED.search(found["rest"]) else "pass"
    return "unverified" if found["word"] == "unverified" else "fail"
