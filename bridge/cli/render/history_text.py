"""The words of `history`: each turn's cells, the notes below it, and the totals."""

import os
from collections.abc import Iterator
from datetime import datetime
from itertools import compress
from typing import NamedTuple

from bridge.diagnosis.error_line import error_line
from bridge.diagnosis.history import PastTurn, Totals
from bridge.model.states import TurnState
from bridge.model.tool_calls import shown
from bridge.util.formatting import dollars, duration, plural
from bridge.util.text import one_line

_MESSAGE_WIDTH = 300
_CALL_WIDTH = 60
_CALLS_SHOWN = 3


class Row(NamedTuple):
    cells: list[str]
    """The turn's facts, and last its prompt."""
    notes: list[str]
    state: TurnState


def rows(turns: list[PastTurn], with_project: bool) -> Iterator[Row]:
    """Yield a row for each turn. A column that is all empty is left out."""
    roots = {turn.project for turn in turns}
    names_differ = len(set(map(os.path.basename, roots))) == len(roots)
    names = {root: os.path.basename(root) if names_differ else root for root in roots}
    facts = [_facts(turn, f"{names[turn.project]}/" if with_project else "") for turn in turns]
    filled = [any(column) for column in zip(*facts, strict=True)]
    before = None
    for turn, cells in zip(turns, facts, strict=True):
        notes = list(_notes(turn, before))
        yield Row([*compress(cells, filled), " ".join(turn.prompt.split())], notes, turn.state)
        before = turn


def total(totals: Totals) -> str:
    """Return the totals, such as "3 turns, $0.40: 2 done, 1 failed (1 auth)"."""
    causes = ", ".join(f"{count} {code}" for code, count in totals.errors.items())
    states = [
        f"{totals.states[state]} {state}" + (f" ({causes})" if state is TurnState.FAILED else "")
        for state in (TurnState.DONE, *(one for one in TurnState if one is not TurnState.DONE))
        if state in totals.states
    ]
    others = {"with denied tools": totals.with_denials, "unmerged": totals.unmerged}
    also = ", ".join(f"{count} {what}" for what, count in others.items() if count)
    cost = dollars(totals.cost_usd, totals.cost_partial)
    return f"{plural(totals.turns, 'turn')}, {cost}: {', '.join(states)}\n{also}".rstrip()


def _facts(turn: PastTurn, project: str) -> list[str]:
    rare = [  # these share a column, which leaves room for the prompt
        plural(turn.files_changed, "file") if turn.files_changed else "",
        "checked" if turn.check_passed else "",
        plural(turn.reworks, "rework") if turn.reworks else "",
    ]
    return [
        datetime.fromisoformat(turn.at).astimezone().strftime("%m-%d %H:%M"),
        f"{project}{turn.handle}#{turn.turn}",
        turn.work if turn.work and turn.state is TurnState.DONE else turn.state,
        duration(turn.duration_s) if turn.state.ended else "",
        "$?" if turn.cost_usd is None else dollars(turn.cost_usd, turn.cost_partial),
        "  ".join(filter(None, rare)),
    ]


def _notes(turn: PastTurn, before: PastTurn | None) -> Iterator[str]:
    if error := turn.error:
        if before and before.error and before.error.message == error.message:
            error = error._replace(message="as above")
        yield error_line(error.ending(turn.state), _MESSAGE_WIDTH)
    if turn.work and turn.state is not TurnState.DONE:
        yield f"its work is {turn.work}"
    if turn.denied:
        calls = list(dict.fromkeys(shown(call, None) for call in turn.denied))
        first = ", ".join(one_line(call, _CALL_WIDTH) for call in calls[:_CALLS_SHOWN])
        more = len(calls) - _CALLS_SHOWN
        yield f"denied: {first}" + (f", and {more} more" if more > 0 else "")
