"""Adds live facts to an unfinished turn's result: what it is doing, and what it has spent."""

from collections.abc import Sequence

from bridge.diagnosis.activity import assess
from bridge.diagnosis.handle_view import HandleView, read_handle_view
from bridge.model.results import TurnResult
from bridge.model.usage import add_costs
from bridge.store.ledger import Ledger
from bridge.store.rows import Turn


def with_live_facts(ledger: Ledger, pairs: Sequence[tuple[Turn, TurnResult]]) -> list[TurnResult]:
    """Return the results with live facts added.

    Each handle is read once, however long its queue.
    """
    handle_ids = {turn.handle_id for turn, _ in pairs if not turn.state.ended}
    views = {one: read_handle_view(ledger, one) for one in handle_ids}
    phrases = {one: assess(ledger, view).phrase for one, view in views.items()}
    return [
        result
        if turn.state.ended
        else _live(result, views[turn.handle_id], phrases[turn.handle_id])
        for turn, result in pairs
    ]


def _live(result: TurnResult, view: HandleView, phrase: str) -> TurnResult:
    if view.turn.number != result.turn and view.busy:
        phrase = f"queued behind {view.ref}, which is {phrase}"
    result = result._replace(verdict=phrase, requests=view.requests)
    if not view.invocation or view.invocation.turn != result.turn:
        return result
    progress = view.progress
    return result._replace(
        usage=result.usage + progress.usage,
        cost_usd=add_costs(result.cost_usd, progress.cost_usd),
        cost_partial=result.cost_partial or progress.cost_partial,
        tokens=view.tokens,
    )
