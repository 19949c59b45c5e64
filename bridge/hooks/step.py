"""The hook between two steps: it halts a worker whose budget is spent, or passes on messages."""

from bridge.claude.launch import hook_protocol
from bridge.invocation import budget
from bridge.lifecycle import handles, messages
from bridge.model.states import MessageState
from bridge.store.ledger import Ledger
from bridge.store.rows import Invocation


def after_step(ledger: Ledger, invocation: Invocation, subagent: str | None) -> str:
    """Return what the hook must print, which is empty if there is nothing to do."""
    handle = ledger.handle(invocation.handle_id)
    turn, process = ledger.turn(handle.id, invocation.turn), ledger.process_of(invocation)
    if fault := budget.exhausted(ledger, handle.settings, handle.run_id):
        with ledger.write() as tx:
            # Halting a subagent would not end the turn.
            handles.abort(tx, process, fault.code, fault.message, leave_to_runner=bool(subagent))
        return hook_protocol.halt("The budget was spent.")
    if subagent or not ledger.messages(turn, MessageState.WAITING):
        return ""
    with ledger.write() as tx:
        text = messages.hand_over(tx, handle, turn) if tx.fresh(process).is_wanted else ""
    return hook_protocol.context(text) if text else ""
