"""Handing results to the caller. A turn is marked as delivered only after the caller has it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from bridge.api.turns.find import find_turn
from bridge.api.turns.wait import Wait, as_they_stand
from bridge.callers.caller import Caller
from bridge.callers.sessions import asker_of, is_elsewhere
from bridge.lifecycle.approvals import blocking_requests, open_requests
from bridge.model.codes import ErrorCode
from bridge.model.errors import BridgeError, StorageError
from bridge.model.hints import to_run
from bridge.model.results import TurnResult
from bridge.model.tool_calls import ToolRequest
from bridge.runner.open_ledger import open_ledger
from bridge.runner.poll_ledger import polls
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles, invocation_files
from bridge.store.ledger import Ledger
from bridge.store.reader import Reader
from bridge.store.rows import Turn
from bridge.util.values import as_json_data


class Collector:
    """One caller's waits, reads and deliveries, on one open ledger."""

    def __init__(self, ledger: Ledger, caller: Caller) -> None:
        self._ledger, self._caller = ledger, caller

    def block(self, wait: Wait, bound: float, on_tick: Callable[[], None] | None = None) -> None:
        """Return when the wait is over, or after `bound` seconds."""
        for _ in polls(self._ledger, bound):
            if wait.poll(self._ledger):
                return
            if on_tick:
                on_tick()

    def results(self, wait: Wait) -> list[TurnResult]:
        return wait.results(self._ledger)

    def current(self, reference: str) -> TurnResult:
        turn = find_turn(self._ledger, reference)
        return with_batch(self._ledger, as_they_stand(self._ledger, [turn]))[0]

    def first_pending(self, wait: Wait) -> TurnResult:
        return as_they_stand(self._ledger, [self._ledger.fresh(wait.pending[0])])[0]

    def requests(self, wait: Wait) -> list[ToolRequest]:
        """Return the open requests that block this wait."""
        asked = open_requests(self._ledger)
        return [
            one for turn in wait.pending for one in blocking_requests(self._ledger, turn, asked)
        ]

    def answer_path(self, result: TurnResult) -> str:
        handle = self._ledger.handle(find_turn(self._ledger, result.ref).handle_id)
        return HandleFiles(self._ledger.project, handle).answer(result.turn)

    def raw(self, reference: str) -> str:
        """Return what `claude` printed in the turn's last invocation."""
        ledger = self._ledger
        turn = find_turn(ledger, reference)
        if invocation := ledger.last_invocation(turn):
            path = invocation_files(ledger, invocation).stdout
            if os.path.exists(path):
                return read_text(path)
        pruned = ledger.handle(turn.handle_id).pruned
        cause = "`gc` has removed it" if pruned else "claude was never launched for it"
        message = f"{reference} has no raw result: {cause}"
        raise BridgeError(ErrorCode.NO_OUTPUT, message, to_run("result", reference))

    def batch_after(self, results: Sequence[TurnResult]) -> dict[str, Any] | None:
        """Return the open batch, if one of these turns had a role in it."""
        return _batch_after(self._ledger, results)

    def deliver(self, results: list[TurnResult]) -> list[TurnResult]:
        deliver(self._ledger, self._caller, results)
        return results


@contextmanager
def collector(caller: Caller) -> Iterator[Collector]:
    with open_ledger(caller.project) as ledger:
        yield Collector(ledger, caller)


def deliver(ledger: Ledger, caller: Caller, results: Sequence[TurnResult]) -> list[Turn]:
    """Mark ended turns as delivered, and return them. If that fails, they are delivered again."""
    marked = []
    with suppress(StorageError):
        found = ((one.state, ledger.find_turn(one.handle, one.turn)) for one in results)
        as_told = [turn for state, turn in found if turn and turn.state is state]
        marked = mark_delivered(ledger, caller, as_told)
        if _has_role(results):
            from bridge.phanes.referee import record_ended_turns  # this imports pydantic

            record_ended_turns(ledger)
    return marked


def mark_delivered(ledger: Ledger, caller: Caller, told: Sequence[Turn]) -> list[Turn]:
    """Mark the ended turns that are still as the caller was told, and return them."""
    owed = [turn for turn in told if turn.state.ended and _is_owed_to(caller, ledger, turn)]
    if not owed:
        return []
    with ledger.write() as tx:
        pairs = ((turn, tx.fresh(turn)) for turn in owed)
        same = [now for then, now in pairs if now.state is then.state and not now.delivered]
        return [tx.update(turn, delivered=True) for turn in same]


def take_back(ledger: Ledger, marked: list[Turn]) -> None:
    """Undo a `deliver` whose results never reached the caller."""
    with ledger.write() as tx:
        for turn in marked:
            tx.update(turn, delivered=False)


def with_batch(ledger: Ledger, results: list[TurnResult]) -> list[TurnResult]:
    """Return the results, with the open batch on each ended turn that had a role."""
    batch = as_json_data(_batch_after(ledger, results))
    return [one._replace(batch=batch) if _has_role([one]) else one for one in results]


def _batch_after(ledger: Ledger, results: Sequence[TurnResult]) -> dict[str, Any] | None:
    if not _has_role(results):
        return None
    from bridge.phanes.referee import open_batch_now  # this imports pydantic

    return open_batch_now(ledger)


def _is_owed_to(caller: Caller, ledger: Reader, turn: Turn) -> bool:
    """True if the turn is undelivered, unless another session has yet to learn of its stop."""
    if turn.stopped_by_other and is_elsewhere(asker_of(ledger, turn), caller):
        return False
    return not turn.delivered


def _has_role(results: Sequence[TurnResult]) -> bool:
    return any(result.role and result.state.ended for result in results)
