"""Builds the entries of `history`: what each turn asked, and how it ended."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from bridge.claude.transcript.progress import Progress
from bridge.diagnosis.merged_work import MergedWork, Work
from bridge.invocation.live_progress import progress_of
from bridge.model.endings import TurnError
from bridge.model.states import TurnState
from bridge.model.tool_calls import Call
from bridge.model.usage import add_costs
from bridge.rules.masking import mask, mask_input
from bridge.store import paging
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn
from bridge.util.formatting import iso_utc
from bridge.util.text import one_line
from bridge.util.values import plain

_PROMPT_WIDTH = 100


class PastTurn(NamedTuple):
    """One turn in the history. The fields are the keys of its JSON."""

    project: str
    handle: str
    turn: int
    at: str
    """When the turn was accepted."""
    prompt: str
    state: TurnState
    error: TurnError | None
    files_changed: int | None
    cost_usd: float | None
    cost_partial: bool
    duration_s: float
    check_passed: bool | None
    """Whether the last run of its check passed, or None if there was none."""
    reworks: int
    denied: list[Call]
    work: Work | None
    """Whether the changes that the turn made in its worktree are merged."""
    prompt_path: str | None
    """The file with the whole prompt, unless `gc` has removed it."""

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


@dataclass
class Totals:
    """The sums over the turns of a history. The fields are the keys of its JSON."""

    turns: int = 0
    states: dict[str, int] = field(default_factory=dict)
    errors: dict[str, int] = field(default_factory=dict)
    """The number of failed turns, by error code."""
    with_denials: int = 0
    unmerged: int = 0
    cost_usd: float = 0.0
    """The cost of the turns, and of the digests between them."""
    cost_partial: bool = False

    def count(self, turn: PastTurn) -> PastTurn:
        self.turns += 1
        self.states[turn.state.value] = self.states.get(turn.state, 0) + 1
        if turn.error and turn.state is TurnState.FAILED:
            self.errors[str(turn.error.code)] = self.errors.get(turn.error.code, 0) + 1
        self.with_denials += bool(turn.denied)
        self.unmerged += turn.work is Work.UNMERGED
        self.add_cost(turn.cost_usd or 0.0)
        self.cost_partial |= turn.cost_partial
        return turn

    def add_cost(self, cost_usd: float) -> None:
        self.cost_usd = add_costs(self.cost_usd, cost_usd) or 0.0


def past_turns(
    ledger: Reader, name: str | None, since: float, failed: bool, merged: MergedWork
) -> Iterator[PastTurn]:
    handle_of = lru_cache(maxsize=256)(ledger.handle)
    live = {(one.handle_id, one.turn): progress_of(ledger, one) for one in ledger.in_flight()}
    for turn in paging.turns(ledger, name, since, failed):
        handle = handle_of(turn.handle_id)
        so_far = live.get((handle.id, turn.number), Progress())
        prompt = prompt_start(ledger, handle, turn)
        error = turn.error if turn.state.ended else None
        yield PastTurn(
            project=ledger.project.root,
            handle=handle.name,
            turn=turn.number,
            at=iso_utc(turn.queued_at),
            prompt=prompt,
            state=turn.state,
            error=error and error._replace(message=_masked(handle, error.message)),
            files_changed=None if turn.changes is None else len(turn.changes),
            cost_usd=add_costs(turn.cost_usd, so_far.cost_usd),
            cost_partial=turn.cost_partial or so_far.cost_partial or turn.cost_usd is None,
            duration_s=round(turn.run_s, 3),
            check_passed=turn.checks[-1].passed if turn.checks else None,
            reworks=turn.reworks,
            denied=[_masked_call(handle, one) for one in turn.denied],
            work=merged.of_turn(ledger, handle, turn),
            prompt_path=HandleFiles(ledger.project, handle).prompt(turn.number) if prompt else None,
        )


def prompt_start(ledger: Reader, handle: Handle, turn: Turn) -> str:
    """Return the masked start of a turn's prompt, or "" if `gc` has removed it."""
    with suppress(OSError):
        start = read_text(
            HandleFiles(ledger.project, handle).prompt(turn.number), 5 * _PROMPT_WIDTH
        )
        return one_line(_masked(handle, start), _PROMPT_WIDTH)
    return ""


def _masked(handle: Handle, text: str) -> str:
    return mask(text, handle.secrets(os.environ))


def _masked_call(handle: Handle, call: Call) -> Call:
    return Call(call.tool, mask_input(call.input, handle.secrets(os.environ)))
