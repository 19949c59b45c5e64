"""Messages to a turn.

Each reaches the worker once, or a warning on the turn says that it didn't.
"""

import os
from collections.abc import Sequence
from contextlib import suppress

from bridge.claude.launch.hook_protocol import MESSAGE_ROOM, size_for_claude
from bridge.lifecycle import queueing
from bridge.model import events
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.states import MessageState
from bridge.prompts import built_in, fill
from bridge.rules.masking import mask
from bridge.store.files import write_new
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.rows import Handle, Message, Turn
from bridge.util.text import one_line


def post(tx: Transaction, handle: Handle, turn: Turn, text: str) -> Message:
    message = tx.insert(Message(handle.id, turn.number, text))
    write_new(HandleFiles(tx.project, handle).inbox(turn.number), b"!")
    return _move(tx, message, MessageState.WAITING)


def as_told(message: Message) -> str:
    return fill(built_in("message"), number=message.id, text=message.text)


def fits(messages: Sequence[Message]) -> bool:
    return sum(size_for_claude(as_told(one)) + 2 for one in messages) <= MESSAGE_ROOM


def hand_over(tx: Transaction, handle: Handle, turn: Turn) -> str:
    """As many as `claude` passes whole, in order.

    One that is too long by itself holds up the rest.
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
    """After an invocation. `seen` is what its transcript shows, or None if that is not known."""
    for message in tx.messages(turn, MessageState.HANDED_OVER):
        opening = as_told(message).partition("\n")[0]
        if seen is None or any(opening in text for text in seen):
            _move(tx, message, MessageState.READ)
        else:
            tx.update(message, state=MessageState.WAITING)
            write_new(HandleFiles(tx.project, handle).inbox(turn.number), b"!")


def conclude(tx: Transaction, handle: Handle, turn: Turn, goes_on: bool) -> list[TurnWarning]:
    """At the turn's end. What it never got becomes a turn only if the handle `goes_on`."""
    late = tx.messages(turn, MessageState.WAITING)
    if not late:
        return []
    for message in late:
        _move(tx, message, MessageState.QUEUED if goes_on else MessageState.DROPPED)
    which = ", ".join(f"`{one_line(message.text, 40)}`" for message in late)
    if not goes_on:
        return [
            TurnWarning(
                WarningCode.MESSAGE_DROPPED, f"it ended before it got {which}, which was not sent"
            )
        ]
    follow_up = tx.insert(queueing.new_turn(tx, handle, handle.effort))
    queueing.enqueue(tx, handle, follow_up, "\n\n".join(message.text for message in late))
    tx.update(turn, follow_up=follow_up.number)
    ref = f"{handle.name}#{follow_up.number}"
    return [
        TurnWarning(
            WarningCode.MESSAGE_QUEUED, f"it ended before it got {which}, which is now {ref}"
        )
    ]


def _move(tx: Transaction, message: Message, state: MessageState) -> Message:
    start = one_line(mask(message.text[:1000]), 80)
    tx.log(message.handle_id, events.Told(message.id, state, start), message.turn)
    return tx.update(message, state=state)
