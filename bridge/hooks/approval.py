"""The hook that asks for approval of a tool call, and waits for the decision.

It needs no runner.
"""

import os
import time

from bridge.claude.launch.hook_protocol import permission
from bridge.hooks.other_hooks import AskedCall
from bridge.lifecycle import approvals
from bridge.model import events, tool_calls
from bridge.model.states import RequestState
from bridge.model.tool_calls import Call
from bridge.rules.masking import secret_variables, without
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger, Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Invocation, Request
from bridge.system import identity, locks
from bridge.util.formatting import duration
from bridge.util.values import with_texts

_POLL_S = 0.03
_FIRST_LOOK_S, _RAREST_LOOK_S = 0.2, 5.0
_EVENT_WIDTH = 300
_OVERTAKEN = "another hook decided first"
_NO_REASON = "The user who gave you this task has denied this call."


def ask(ledger: Ledger, invocation: Invocation, call: Call, subagent: str | None) -> str:
    """Wait for a decision on the call, and return what the hook must print."""
    handle = ledger.handle(invocation.handle_id)
    if tool_calls.identity_of(call) in handle.always_allowed:
        return permission(allow=ledger.process_of(invocation).is_wanted)
    claude, requests = ledger.process_of(invocation).identity, ledger.requests_of(invocation)
    earlier = [one.call for one in requests if bool(one.subagent) == bool(subagent)]
    asked = AskedCall(invocation, claude, call, bool(subagent), earlier)
    if asked.has_gone_ahead():
        return ""
    with ledger.write() as tx:
        request = _open(tx, handle, invocation, call, subagent)
    deadline = request.asked_clock + handle.settings.approval_timeout
    cause, look_at = None, 0.0
    while ledger.fresh(request).state is RequestState.OPEN and not cause:
        time.sleep(_POLL_S)
        ledger.check_in_place()
        if not _goes_on(ledger, invocation):
            cause = "its turn ended first"
        elif time.monotonic() > deadline:
            cause = f"nobody decided within {duration(handle.settings.approval_timeout)}"
        elif time.monotonic() > look_at:
            cause = _OVERTAKEN if asked.has_gone_ahead() else None
            # A look lists every process, and other hooks mostly answer early.
            waited_s = time.monotonic() - request.asked_clock
            look_at = time.monotonic() + min(_FIRST_LOOK_S + waited_s / 10, _RAREST_LOOK_S)
    overtaken = _goes_on(ledger, invocation) and asked.has_gone_ahead()
    with ledger.write() as tx:
        request = tx.fresh(request)
        if overtaken or cause == _OVERTAKEN:
            approvals.settle(tx, request, RequestState.OVERTAKEN, _OVERTAKEN)
            return ""
        if request.state is RequestState.OPEN:
            request = approvals.settle(tx, request, RequestState.LAPSED, cause)
        if not _goes_on(tx, invocation):
            return permission(False, "The turn is being stopped.")
        tx.update(request, taken=True)
    if request.state is RequestState.LAPSED:
        return permission(False, f"This call is denied, since {request.reason}.")
    return permission(request.state is RequestState.APPROVED, request.reason or _NO_REASON)


def _goes_on(ledger: Reader, invocation: Invocation) -> bool:
    process = ledger.process_of(invocation)
    return process.is_wanted and identity.is_alive(process.identity)


def _open(
    tx: Transaction, handle: Handle, invocation: Invocation, call: Call, subagent: str | None
) -> Request:
    assert invocation.turn
    newest = tx.newest_request(handle.name)
    number = newest.number + 1 if newest else 1
    # This lock is held until the hook exits, and shows that the request is still open.
    locks.acquire(HandleFiles(tx.project, handle).request_lock(number))
    # Mask known secrets only. Masking what merely looks like one could hide part of a command.
    secrets = secret_variables(os.environ)
    kept = call._replace(input=with_texts(call.input, lambda text: without(text, secrets)))
    tx.log(
        handle.id, events.Approval(number, tool_calls.shown(kept, _EVENT_WIDTH)), invocation.turn
    )
    return tx.insert(
        Request(
            handle_id=handle.id,
            number=number,
            turn=invocation.turn,
            invocation_id=invocation.id,
            call=kept,
            identity=tool_calls.identity_of(call),
            subagent=subagent,
            asked_at=time.time(),
            asked_clock=time.monotonic(),
        )
    )
