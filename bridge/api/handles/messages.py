"""`tell`: sending a message to a worker in mid-turn."""

from typing import NamedTuple

from bridge.api.turns.request import Verb, check_prompt_size, prompt_text
from bridge.api.turns.submit import submit
from bridge.api.turns.wait import as_they_stand
from bridge.callers.caller import Caller, refuse_workers
from bridge.claude.launch.hook_support import why_hooks_are_off
from bridge.lifecycle import handles, messages
from bridge.model import parsing
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.results import TurnResult
from bridge.model.states import MessageState
from bridge.runner.open_ledger import open_ledger
from bridge.runner.start import ensure_runner, refuse_sandbox
from bridge.store.config import load_settings
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Message, Turn


class Sent(NamedTuple):
    turn: TurnResult
    as_turn: bool
    """True if the handle was idle, so that the message became the prompt of a new turn."""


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
                _check_room(tx, turn, text)
                message = messages.post(tx, handle, turn, text)
        if turn:
            ensure_runner(caller, ledger, handle)
            result = as_they_stand(ledger, [turn])[0]
            if delay := _why_not_now(caller, handle, message):
                said = f"{delay}, so the message waits for the turn's end, and then becomes a turn"
                warning = TurnWarning(WarningCode.MESSAGE_WAITS, said)
                result = result._replace(warnings=[*result.warnings, warning])
            return Sent(result, as_turn=False)
    return Sent(submit(caller, Verb.RESUME, name, text, {}), as_turn=True)


def _listening_turn(ledger: Reader, handle: Handle) -> Turn | None:
    """Return the turn that gets the message: the first unfinished one that is not replaced."""
    return next((one for one in ledger.unfinished(handle.id) if not one.replaced_by), None)


def _check_room(ledger: Reader, turn: Turn, text: str) -> None:
    """Refuse a message that would not fit in one prompt with those that wait already.

    The messages that a turn never gets become the prompt of a new turn.
    """
    texts = [*(one.text for one in ledger.messages(turn, MessageState.WAITING)), text]
    size = sum(len(one.encode()) for one in texts)
    check_prompt_size(size, "with the messages that wait already, this one")


def _why_not_now(caller: Caller, handle: Handle, message: Message) -> str | None:
    if not messages.fits([message]):
        return "it is too long for a hook to pass whole"
    reason = why_hooks_are_off(handle.profile, caller.env)
    return reason and f"hooks are off ({reason})"
