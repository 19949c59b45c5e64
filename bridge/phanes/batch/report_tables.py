"""The Markdown tables of a report: the verdicts that they give, and any other failure in them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from bridge.phanes.batch.documents import plain_word, step_named
from bridge.phanes.batch.report_lines import FAILURE, lines_with_fences

_BORDER = re.compile(r"(?<!\\)[|│]")
_RULE = re.compile(r"(?=.*\|)(?=.*-)[\s|:-]+")
_PAIR = ("spec_compliance", "quality")
_VERDICT_COLUMNS = ("verdict", *_PAIR)
_PASS = re.compile(r"[\s✅✓✔\ufe0f]*+pass(?:ed)?[\s✅✓✔\ufe0f.]*", re.I)
_OPENS_WITH_FAILURE = re.compile(rf"\W*+{FAILURE}", re.I)
_HAS_FAILURE = re.compile(rf"\b{FAILURE}", re.I)
# In any column. "Fails closed on a bad token" is prose.
_MARKED_FAILURE = re.compile(rf"\bFAIL(?:ED)?\b|^[❌✗✘]|(?i:fix.?required|^\W*+{FAILURE}(?! +\w))")


class Unclear(NamedTuple):
    """A row with a failure that is no step's plain verdict."""

    row: str
    steps: set[str]
    """Those that it mentions."""


class Tables(NamedTuple):
    passed: set[str]
    failed: set[str]
    unclear: list[Unclear]


class _Row(NamedTuple):
    line: str
    cells: list[str]
    by_column: dict[str, str]
    in_fence: bool


def read_tables(text: str, steps: Sequence[str]) -> Tables:
    """A step has passed only if each of its rows says so."""
    passed: set[str] = set()
    withheld: set[str] = set()
    failed: set[str] = set()
    unclear = []
    for row in _rows(text):
        step = step_named(row.by_column.get("step", ""), steps)
        verdicts = {name: row.by_column[name] for name in _VERDICT_COLUMNS if name in row.by_column}
        if step in steps and verdicts and not row.in_fence:
            if any(map(_OPENS_WITH_FAILURE.match, verdicts.values())):
                failed.add(step)
                continue
            if not all(map(_PASS.fullmatch, verdicts.values())):
                withheld.add(step)
            elif "verdict" in verdicts or verdicts.keys() == set(_PAIR):
                passed.add(step)
        if _shows_failure(row.cells) or any(map(_HAS_FAILURE.search, verdicts.values())):
            unclear.append(Unclear(row.line, {step} if step in steps else _mentioned(row, steps)))
    return Tables(passed - withheld - failed, failed, unclear)


def _rows(text: str) -> Iterator[_Row]:
    """Every row but the headings. One with no table around it has no columns."""
    columns: list[str] = []
    for (line, in_fence), (below, _) in pairwise([*lines_with_fences(text), ("", False)]):
        if not _BORDER.search(line):
            columns = []
        elif _RULE.fullmatch(below) and not _is_one_steps_row(line):
            columns = [plain_word(cell) for cell in _cells(line)]
        elif columns or _BORDER.match(line):
            cells = _cells(line)
            yield _Row(line, cells, dict(zip(columns, cells, strict=False)), in_fence)


def _cells(line: str) -> list[str]:
    inner = line.removeprefix("|").removesuffix("|")
    return [re.sub(r"[*`]", "", cell).strip(" \t_") for cell in _BORDER.split(inner)]


def _is_one_steps_row(line: str) -> bool:
    """A table may lack its heading, and then has a row in that place."""
    return bool(re.match(r"\W*+(?:step )?\d", line, re.I))


def _shows_failure(cells: list[str]) -> bool:
    is_count_of_none = cells[1:] == ["0"]
    return not is_count_of_none and any(map(_MARKED_FAILURE.search, cells))


def _mentioned(row: _Row, steps: Sequence[str]) -> set[str]:
    return {step for step in steps if re.search(rf"(?<![\w.]){re.escape(step)}(?!\.?\w)", row.line)}
