"""Delivers the messages that `tell` sends to a running turn.

Each message reaches the worker exactly once, or the turn gets a warning that it didn't.
"""

import os
from collections.abc import Sequence
from contextlib import suppress

from bridge.claude.launch.hook_protocol import MESSAGE_ROOM, size_for_claude
from bridge.lifecycle import queueing
from bridge.lifecycle.publishing import known_secrets
from bridge.model import events
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import Fault, TurnWarning
from bridge.model.states import MessageState
from bridge.prompts import built_in, fill
from bridge.rules.masking import mask
from bridge.store.files import write_new
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.rows import Handle, Message, Turn
from bridge.util.text import one_line

_MASKED_CHARS = 4000


def post(tx: Transaction, handle: Handle, turn: Turn, text: str) -> Message:
    """Store a message, and create the inbox file that tells the hook to fetch it."""
    message = tx.insert(Message(handle.id, turn.number, text))
    write_new(HandleFiles(tx.project, handle).inbox(turn.number), b"!")
    return _move(tx, message, MessageState.WAITING)


def as_told(message: Message) -> str:
    """Return the message as the worker will read it."""
    return fill(built_in("message"), number=message.id, text=message.text)


def fits(messages: Sequence[Message]) -> bool:
    """True if `claude` will pass all these messages to the model without shortening them."""
    return sum(size_for_claude(as_told(one)) + 2 for one in messages) <= MESSAGE_ROOM


def hand_over(tx: Transaction, handle: Handle, turn: Turn) -> str:
    """Return the text of as many waiting messages as fit, and mark them as handed over.

    The order is kept, so a message that is too long by itself blocks those after it.
    """
    waiting = tx.messages(turn, MessageState.WAITING)
    count = 0
    while count < len(waiting) and fits(waiting[: count + 1]):
        count += 1
    if count in (0, len(waiting)):
        with suppress(FileNotFoundError):
            os.unlink(HandleFiles(tx.project, handle).inbox(turn.number))
    return "\n\n".join(as_told(_move(tx, one, MessageState.HANDED_OVER)) for one in waiting[:count])


def confirm(tx: Transaction, handle: Handle, turn: Turn, seen: Sequence[str] | None) -> None:
    """Mark handed-over messages as read if the model got them, or else as waiting again.

    `seen` holds the texts that the ended invocation's transcript shows. It is None if the
    transcript can't tell, and then every message counts as read.
    """
    for message in tx.messages(turn, MessageState.HANDED_OVER):
        opening = as_told(message).partition("\n")[0]
        if seen is None or any(opening in text for text in seen):
            _move(tx, message, MessageState.READ)
        else:
            tx.update(message, state=MessageState.WAITING)
            write_new(HandleFiles(tx.project, handle).inbox(turn.number), b"!")


def put_in_next_prompt(tx: Transaction, handle: Handle, turn: Turn, template: str) -> None:
    """Turn the waiting messages into notes, which stay until the worker has received them."""
    waiting = tx.messages(turn, MessageState.WAITING)
    notes = [fill(built_in(template), text=message.text) for message in waiting]
    tx.update(handle, notes=(*tx.fresh(handle).notes, *notes))
    for message in waiting:
        _move(tx, message, MessageState.READ)


def conclude(
    tx: Transaction, handle: Handle, turn: Turn, fault: Fault | None, goes_on: bool
) -> list[TurnWarning]:
    """Deal with the messages that an ending turn never got, and return a warning about them.

    They become a follow-up turn if `goes_on` is True. If the turn was replaced, they go before the
    prompt of the turn that replaces it. After a failure they go on waiting. A `stop` or a close
    drops them.
    """
    late = tx.messages(turn, MessageState.WAITING)
    if not late:
        return []
    if turn.replaced_by:
        put_in_next_prompt(tx, handle, turn, "late-message")
        return []
    which = ", ".join(f"`{_start_of(tx, message, 40)}`" for message in late)
    # A blocked turn is stopped by the failure of one that it waited for.
    if fault and (fault.code is not ErrorCode.STOPPED or turn.blocked) and not handle.closed_at:
        said = f"the turn ended before it got {which}, which goes with a retry or the next prompt"
        return [TurnWarning(WarningCode.MESSAGE_WAITS, said)]
    for message in late:
        _move(tx, message, MessageState.QUEUED if goes_on else MessageState.DROPPED)
    if not goes_on:
        said = f"the turn ended before it got {which}, which was not sent"
        return [TurnWarning(WarningCode.MESSAGE_DROPPED, said)]
    follow_up = tx.insert(queueing.new_turn(tx, handle, handle.effort))
    queueing.enqueue(tx, handle, follow_up, "\n\n".join(message.text for message in late))
    tx.update(turn, follow_up=follow_up.number)
    ref = f"{handle.name}#{follow_up.number}"
    return [
        TurnWarning(
            WarningCode.MESSAGE_QUEUED, f"the turn ended before it got {which}, which is now {ref}"
        )
    ]


def carry_over(tx: Transaction, handle: Handle) -> None:
    """Put the messages that still wait for an ended turn before the handle's next prompt."""
    waiting = tx.waiting_messages(handle.id)
    for number in dict.fromkeys(message.turn for message in waiting):
        if (turn := tx.turn(handle.id, number)).state.ended:
            put_in_next_prompt(tx, handle, turn, "late-message")


def _start_of(tx: Transaction, message: Message, width: int) -> str:
    """Return a message's masked start.

    Masking comes first, since a secret that is cut short may not be recognised.
    """
    return one_line(
        mask(message.text[:_MASKED_CHARS], known_secrets(tx.handle(message.handle_id))), width
    )


def _move(tx: Transaction, message: Message, state: MessageState) -> Message:
    start = _start_of(tx, message, 80)
    tx.log(message.handle_id, events.Told(message.id, state, start), message.turn)
    return tx.update(message, state=state)
