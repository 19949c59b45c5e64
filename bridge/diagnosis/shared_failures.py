"""Groups the failures that have one cause and one cure, such as the account's usage limit."""

from collections.abc import Sequence
from typing import TypeVar

from bridge.model.codes import ErrorCode
from bridge.model.hints import Hint, advise
from bridge.model.results import TurnResult
from bridge.store.rows import Turn
from bridge.util.text import one_line

T = TypeVar("T", Turn, TurnResult)

_RETRY_ALL = ["retry", "--all"]
_CURES = {
    ErrorCode.USAGE_LIMIT: advise(
        'once the limit resets or credit is added, run {}; with the setting on_limit = "wait", '
        "turns wait for the reset by themselves",
        _RETRY_ALL,
    ),
    ErrorCode.AUTH: advise("log in to claude or correct its API key, then run {}", _RETRY_ALL),
}


def by_cause(turns: Sequence[T]) -> list[list[T]]:
    """Return the turns in groups. A turn that shares no failure is alone in its group."""
    groups: dict[str | int, list[T]] = {}
    for place, turn in enumerate(turns):
        code = turn.error.code if turn.error and turn.state.ended else None
        groups.setdefault(code if code and code in _CURES else place, []).append(turn)
    return list(groups.values())


def summary(group: Sequence[T], names: Sequence[str]) -> tuple[str, Hint]:
    """Return the one sentence and the one hint for a group of several turns."""
    last = group[-1]
    assert last.error
    who = one_line(", ".join(dict.fromkeys(names)), 300)
    return f"{len(group)} turns ({who}) {last.error.ending(last.state)}", _CURES[last.error.code]
