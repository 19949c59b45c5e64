"""Tracks a worker's requests to run a tool: which are open, who waits for them, and how they end.

A request is open only while the hook that asked still holds its lock.
"""

import time
from collections.abc import Sequence

from bridge.lifecycle.awaited_handles import handles_awaited
from bridge.model import events
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.states import RequestState
from bridge.model.tool_calls import ToolRequest, covered_s
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Invocation, Request, Turn
from bridge.system import locks

_PICKUP_S = 15.0  # a hook takes a moment, unless the machine is very busy or it is suspended
_POLL_S = 0.01


def is_open(ledger: Reader, request: Request) -> bool:
    files = HandleFiles(ledger.project, ledger.handle(request.handle_id))
    return request.state is RequestState.OPEN and locks.is_held(files.request_lock(request.number))


def open_requests(ledger: Reader) -> list[ToolRequest]:
    found = []
    for one in ledger.undecided():
        invocation = ledger.running(one.handle_id)
        if invocation and not ledger.process_of(invocation).abort and is_open(ledger, one):
            name = ledger.handle(one.handle_id).name
            found.append(ToolRequest(one.number, *one.call, name, one.turn, one.subagent))
    return found


def blocking_requests(
    ledger: Reader, turn: Turn, asked: Sequence[ToolRequest]
) -> list[ToolRequest]:
    """Return the requests in `asked` that must be decided before this turn can continue.

    These come from its own handle or a handle that it waits for. If every slot is held by a worker
    that waits for a decision, all the requests count.
    """
    if not asked:
        return []
    handle = ledger.handle(turn.handle_id)
    names = {ledger.handle(one).name for one in handles_awaited(ledger, handle.id)}
    if own := [request for request in asked if request.handle in names]:
        return own
    holders = [ledger.handle(one).name for one in ledger.slot_holders()]
    no_slot = len(holders) >= handle.settings.max_in_flight
    return list(asked) if no_slot and set(holders) <= {one.handle for one in asked} else []


def settle(tx: Transaction, request: Request, state: RequestState, reason: str | None) -> Request:
    """Record that a request was approved, denied or overtaken, or has lapsed."""
    tx.log(request.handle_id, events.Decided(request.number, state, reason), request.turn)
    return tx.update(request, state=state, reason=reason, settled_clock=time.monotonic())


def after_pickup(ledger: Reader, request: Request) -> Request:
    """Return a decided request once its hook has acted on it, or after a bounded wait.

    Only the hook can tell whether the decision came in time.
    """
    lock = HandleFiles(ledger.project, ledger.handle(request.handle_id)).request_lock(
        request.number
    )
    deadline = time.monotonic() + _PICKUP_S
    while not ledger.fresh(request).taken and locks.is_held(lock) and time.monotonic() < deadline:
        time.sleep(_POLL_S)
    return ledger.fresh(request)


def close_all(tx: Transaction, invocation: Invocation) -> list[TurnWarning]:
    """Close an ended invocation's requests, and warn of decisions that came late or never."""
    warnings = []
    for request in tx.requests_of(invocation):
        if request.state is RequestState.OPEN:
            settle(tx, request, RequestState.LAPSED, "its turn ended first")
        elif request.state is RequestState.LAPSED:
            message = f"request {request.number} was denied, since {request.reason}"
            warnings.append(TurnWarning(WarningCode.REQUEST_LAPSED, message))
        elif not request.taken and request.state is not RequestState.OVERTAKEN:
            message = f"request {request.number} was {request.state}, but the worker never got that"
            warnings.append(TurnWarning(WarningCode.DECISION_LOST, message))
    return warnings


def waited_s(ledger: Reader, invocation: Invocation) -> float:
    """Return the seconds spent waiting for decisions, which don't count toward the time limit."""
    spans = []
    for request in ledger.requests_of(invocation):
        until = request.settled_clock
        if until is None and is_open(ledger, request):
            until = time.monotonic()
        elif until is None:  # The request may have been settled just before its lock was checked.
            until = ledger.fresh(request).settled_clock
        if until is not None:
            spans.append((request.asked_clock, until))
    return covered_s(spans)
