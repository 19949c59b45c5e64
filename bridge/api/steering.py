"""Reaching a worker in mid-turn: `approve`, `deny` and `tell`."""

from typing import NamedTuple

from bridge.api.submission import Verb, prompt_text
from bridge.api.submit import submit
from bridge.api.waiting import as_they_stand, find_turn
from bridge.callers.caller import Caller, refuse_workers
from bridge.lifecycle import handles, messages, requests
from bridge.model import parsing
from bridge.model.endings import TurnWarning
from bridge.model.errors import InvalidInput, Refused
from bridge.model.hints import to_run
from bridge.model.results import TurnResult
from bridge.model.states import RequestState
from bridge.model.tool_calls import Decision, ToolRequest
from bridge.runner.recovery import open_ledger
from bridge.runner.start import ensure_runner, refuse_sandbox
from bridge.store.config import load_settings
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Message, Request, Turn
from bridge.store.schema import FORMAT

_REASON_CHARS = 9000


class Sent(NamedTuple):
    turn: TurnResult
    as_turn: bool
    """The handle was idle, so the message is that turn's prompt."""


def decide(caller: Caller, name: str, number: object, decision: Decision) -> TurnResult:
    """The turn that asked, as it stands. To repeat a decision is harmless."""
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
                requests.settle(tx, request, state, reason)
            if decision.allow and decision.always:
                always = dict.fromkeys([*handle.always_allowed, request.identity])
                tx.update(handle, always_allowed=tuple(always))
        result = as_they_stand(ledger, [ledger.turn(handle.id, request.turn)])[0]
    if request.state is state and reason not in (None, request.reason):
        said = f"request {which} was {state} already, so this reason was not passed on"
        result.warnings.append(TurnWarning("reason_unsent", f"{said}; `tell` can send it"))
    return result


def decide_if_open(caller: Caller, request: ToolRequest, answer: object) -> None:
    """With what a person or a callback has answered. It may have been settled meanwhile."""
    if isinstance(answer, bool):
        answer = Decision(answer)
    if not isinstance(answer, Decision):
        message = f"on_request returned {answer!r}, but must return a bool, a Decision or None"
        raise InvalidInput("bad_option", message, "correct the callback")
    try:
        decide(caller, request.handle, request.id, answer)
    except Refused as refusal:
        if refusal.code != "request_settled":
            raise


def tell(caller: Caller, name: object, message_or_path: object) -> Sent:
    name = parsing.handle_name(name)
    text = prompt_text(caller, message_or_path)
    settings = load_settings(caller.project, caller.env)
    with open_ledger(caller.project, to_write=True) as ledger:
        refuse_workers(caller, ledger, "send a message")
        refuse_sandbox(caller.env)
        with ledger.write() as tx:
            handle = tx.named_handle(name)
            turn = _listening_turn(tx, handle)
            if turn:
                handle = handles.give_work(tx, handle, settings)
                message = messages.post(tx, handle, turn, text)
        if turn:
            ensure_runner(caller, ledger, handle)
            result = as_they_stand(ledger, [turn])[0]
            if delay := _why_not_now(caller, handle, message):
                said = f"{delay}, so the message waits for the turn's end, and then becomes a turn"
                result.warnings.append(TurnWarning("message_waits", said))
            return Sent(result, as_turn=False)
    return Sent(submit(caller, Verb.RESUME, name, text, {}), as_turn=True)


def _listening_turn(ledger: Reader, handle: Handle) -> Turn | None:
    """The turn at the head of the queue, unless that has been cut short for the next."""
    turn = next((one for one in ledger.unfinished(handle.id) if not one.replaced_by), None)
    invocation = ledger.running(handle.id)
    if turn and invocation and invocation.turn == turn.number and invocation.format < FORMAT:
        message = f"{handle.name}#{turn.number} was launched by an earlier phanes-bridge"
        raise Refused("outdated_runner", message, to_run("resume", handle.name, "PROMPT"))
    return turn


def _why_not_now(caller: Caller, handle: Handle, message: Message) -> str | None:
    from bridge.claude.launch.hook_support import why_hooks_are_off

    if not messages.fits([message]):
        return "it is too long for a hook to pass whole"
    reason = why_hooks_are_off(handle.profile, caller.env)
    return reason and f"hooks are off ({reason})"


def _checked_reason(reason: str | None) -> str | None:
    if reason is None:
        return None
    if len(parsing.checked("--reason", reason, parsing.words)) > _REASON_CHARS:
        message = f"--reason is over {_REASON_CHARS:,} characters"
        raise InvalidInput("bad_option", message, "shorten it, and send the rest with `tell`")
    return reason


def _find_request(ledger: Reader, handle: Handle, number: int) -> Request:
    request = ledger.find_request(handle.id, number)
    if request is None:
        message = f"{handle.name} has no request {number}"
        raise InvalidInput("unknown_request", message, to_run("result", handle.name))
    return request


def _check_open(ledger: Reader, handle: Handle, request: Request) -> None:
    if any(
        (one.handle, one.id) == (handle.name, request.number)
        for one in requests.open_requests(ledger)
    ):
        return
    if request.state in (RequestState.APPROVED, RequestState.DENIED):
        what = f"is {request.state} already"
    else:
        what = f"has lapsed: {request.reason or 'the worker no longer waits for it'}"
    message = f"request {request.number} of {handle.name} {what}"
    raise Refused("request_settled", message, to_run("wait", f"{handle.name}#{request.turn}"))
