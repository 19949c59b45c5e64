"""Builds the entries of `history`: what each turn asked, and how it ended."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from bridge.claude.transcript.progress import Progress
from bridge.invocation.live_progress import progress_of
from bridge.model.endings import TurnError
from bridge.model.states import TurnState
from bridge.model.usage import add_costs
from bridge.rules.masking import mask, secrets_of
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

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


def past_turns(ledger: Reader, name: str | None, since: float, failed: bool) -> Iterator[PastTurn]:
    handles = {handle.id: handle for handle in ledger.handles(closed=True)}
    live = {(one.handle_id, one.turn): progress_of(ledger, one) for one in ledger.in_flight()}
    for turn in paging.turns(ledger, name, since, failed):
        handle = handles.get(turn.handle_id) or ledger.handle(turn.handle_id)
        so_far = live.get((handle.id, turn.number), Progress())
        yield PastTurn(
            project=ledger.project.root,
            handle=handle.name,
            turn=turn.number,
            at=iso_utc(turn.queued_at),
            prompt=prompt_start(ledger, handle, turn),
            state=turn.state,
            error=turn.error if turn.state.ended else None,
            files_changed=None if turn.changes is None else len(turn.changes),
            cost_usd=add_costs(turn.cost_usd, so_far.cost_usd),
            cost_partial=turn.cost_partial or so_far.cost_partial or turn.cost_usd is None,
            duration_s=round(turn.run_s, 3),
        )


def prompt_start(ledger: Reader, handle: Handle, turn: Turn) -> str:
    """Return the masked start of a turn's prompt, or "" if `gc` has removed it."""
    with suppress(OSError):
        start = read_text(
            HandleFiles(ledger.project, handle).prompt(turn.number), 5 * _PROMPT_WIDTH
        )
        secrets = secrets_of(os.environ, handle.profile, handle.secret_marks)
        return one_line(mask(start, secrets), _PROMPT_WIDTH)
    return ""
