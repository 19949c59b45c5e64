"""`approve` and `deny`: deciding on a worker's request for a tool call."""

from bridge.api.turns.find import find_turn
from bridge.api.turns.wait import as_they_stand
from bridge.callers.caller import Caller, refuse_workers
from bridge.lifecycle import approvals
from bridge.model import parsing
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import InvalidInput, Refused
from bridge.model.hints import to_run
from bridge.model.results import TurnResult
from bridge.model.states import RequestState
from bridge.model.tool_calls import Decision, ToolRequest
from bridge.runner.open_ledger import open_ledger
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Request

_REASON_CHARS = 9000


def decide(caller: Caller, name: str, number: object, decision: Decision) -> TurnResult:
    """Record a decision, and return the turn that asked. Repeating a decision is harmless."""
    which = parsing.checked("the request's number", number, parsing.whole_number(1))
    reason = _checked_reason(decision.reason)
    state = RequestState.APPROVED if decision.allow else RequestState.DENIED
    with open_ledger(caller.project, to_write=True) as ledger:
        refuse_workers(caller, ledger, "decide a request")
        with ledger.write() as tx:
            handle = tx.handle(find_turn(tx, name).handle_id)
            request = _find_request(tx, handle, which)
            if request.state is not state:
                _check_open(tx, handle, request)
                approvals.settle(tx, request, state, reason)
            if decision.allow and decision.always:
                always = dict.fromkeys([*handle.always_allowed, request.identity])
                tx.update(handle, always_allowed=tuple(always))
        if (now := approvals.after_pickup(ledger, request)).state is RequestState.OVERTAKEN:
            with ledger.write() as tx:
                tx.update(handle, always_allowed=handle.always_allowed)
            _check_open(ledger, handle, now)
        result = as_they_stand(ledger, [ledger.turn(handle.id, request.turn)])[0]
    if request.state is state and reason not in (None, request.reason):
        said = f"request {which} was {state} already, so this reason was not passed on"
        warning = TurnWarning(WarningCode.REASON_UNSENT, f"{said}; `tell` can send it")
        return result._replace(warnings=[*result.warnings, warning])
    return result


def decide_if_open(caller: Caller, request: ToolRequest, answer: object) -> None:
    """Record a person's or a callback's answer, unless the request was settled meanwhile."""
    if isinstance(answer, bool):
        answer = Decision(answer)
    if not isinstance(answer, Decision):
        message = f"on_request returned {answer!r}, but must return a bool, a Decision or None"
        raise InvalidInput(ErrorCode.BAD_OPTION, message, "correct the callback")
    try:
        decide(caller, request.handle, request.id, answer)
    except Refused as refusal:
        if refusal.code != ErrorCode.REQUEST_SETTLED:
            raise


def _checked_reason(reason: str | None) -> str | None:
    if reason is None:
        return None
    if len(parsing.checked("--reason", reason, parsing.words)) > _REASON_CHARS:
        message = f"--reason is over {_REASON_CHARS:,} characters"
        raise InvalidInput(
            ErrorCode.BAD_OPTION, message, "shorten it, and send the rest with `tell`"
        )
    return reason


def _find_request(ledger: Reader, handle: Handle, number: int) -> Request:
    request = ledger.find_request(handle.id, number)
    if request is None:
        message = f"{handle.name} has no request {number}"
        raise InvalidInput(ErrorCode.UNKNOWN_REQUEST, message, to_run("result", handle.name))
    return request


def _check_open(ledger: Reader, handle: Handle, request: Request) -> None:
    if any(
        (one.handle, one.id) == (handle.name, request.number)
        for one in approvals.open_requests(ledger)
    ):
        return
    if request.state in (RequestState.APPROVED, RequestState.DENIED):
        what = f"is {request.state} already"
    else:
        what = f"has lapsed: {request.reason or 'the worker no longer waits for it'}"
    message = f"request {request.number} of {handle.name} {what}"
    raise Refused(
        ErrorCode.REQUEST_SETTLED, message, to_run("wait", f"{handle.name}#{request.turn}")
    )
