"""Reads what a handle has been told, has answered and has changed, over all its generations.

A fork's conversation starts with the turns that its source had begun before the fork's launch.
"""

import math
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bridge.model.codes import ErrorCode
from bridge.model.states import MessageState, TurnState
from bridge.rules.handoff import Record, Said
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.reader import Reader
from bridge.store.rows import Generation, Handle, Message, Turn

_READ_BYTES = 16 * 1024
_MAX_FIRST_PROMPTS = 5


class _Past(NamedTuple):
    position: int
    files: HandleFiles
    turn: Turn
    name: str
    """What the handoff calls the turn."""


def source_of(ledger: Reader, fork: Handle) -> Handle | None:
    """Return the handle that this one was forked from, even if its name has been used again."""
    if not fork.profile.from_:
        return None
    where = "WHERE name = ? AND id < ? ORDER BY id DESC"
    return ledger.first(Handle, where, fork.profile.from_, fork.id)


def first_generation_after(ledger: Reader, source: Handle, fork: Handle) -> Generation | None:
    """Return the source's first generation that has run a turn since the fork's first launch."""
    ((number,),) = ledger.query(
        "SELECT min(generation) FROM invocations WHERE handle_id = ? AND turn NOT NULL"
        " AND id > (SELECT min(id) FROM invocations WHERE handle_id = ?)",
        source.id,
        fork.id,
    )
    return ledger.generation(source.id, number) if number else None


def was_rejected(turn: Turn) -> bool:
    """True if a hook or the model refused the turn's prompt, and would refuse a handoff with it."""
    return turn.error is not None and turn.error.code in (ErrorCode.BLOCKED, ErrorCode.REFUSED)


def record_before(ledger: Reader, handle: Handle, current: Turn) -> Record:
    """Return the conversation up to the current turn, with the messages that this turn has read."""
    turns = [(owner, turn) for owner, turn in _turns(ledger, handle) if turn.id != current.id]
    past = [
        _Past(position, HandleFiles(ledger.project, owner), turn, _name(handle, owner, turn))
        for position, (owner, turn) in enumerate([*turns, (handle, current)])
    ]
    earlier = [
        one
        for one in past[:-1]
        if (one.turn.launches or one.turn.replaced_by) and not was_rejected(one.turn)
        if os.path.isfile(one.files.prompt(one.turn.number))
    ]
    firsts = {one.position: one for one in _firsts(earlier)}
    changed = (change.path for one in reversed(past) for change in one.turn.changes or ())
    return Record(
        first_prompts=[_prompt(one) for one in firsts.values()],
        later_prompts=(_prompt(one) for one in reversed(earlier) if one.position not in firsts),
        messages=(said for one in reversed(past) for said in _messages(ledger, one, handle.notes)),
        last_answer=next(filter(None, map(_answer, reversed(earlier))), None),
        files=list(dict.fromkeys(changed)),
    )


def _firsts(earlier: Sequence[_Past]) -> list[_Past]:
    """Return each handle's first turn that the model answered, and those that it interrupted."""
    found, answered = [], set()
    for one in sorted(earlier, key=lambda one: one.turn.id):
        turn = one.turn
        if turn.handle_id not in answered and (turn.reached_model or turn.replaced_by):
            found.append(one)
        if turn.reached_model:
            answered.add(turn.handle_id)
    return found[:1] + found[1:][1 - _MAX_FIRST_PROMPTS :]


def _turns(ledger: Reader, handle: Handle) -> list[tuple[Handle, Turn]]:
    """Return the turns, each with its handle, in the order that they ran.

    One that ended with no launch stands before the next that ran, which was given its messages.
    """
    found: list[tuple[Handle, Turn]] = []
    owner: Handle | None = handle
    before = math.inf
    while owner:
        launches = ledger.query(
            "SELECT turn, min(id), max(id) AS last FROM invocations"
            " WHERE handle_id = ? AND turn NOT NULL AND id < ? GROUP BY turn ORDER BY last",
            owner.id,
            before,
        )
        where = "WHERE handle_id = ? AND NOT launches AND ended_at NOT NULL ORDER BY number DESC"
        skipped, own = ledger.select(Turn, where, owner.id), []
        for number, _, _ in launches:
            while skipped and skipped[-1].number < number:
                own.append(skipped.pop())
            own.append(ledger.turn(owner.id, number))
        found[:0] = [(owner, turn) for turn in own]
        before = min((first for _, first, _ in launches), default=before)
        owner = source_of(ledger, owner)
    return found


def _name(handle: Handle, owner: Handle, turn: Turn) -> str:
    if owner.id == handle.id:
        return f"turn {turn.number}"
    return f"turn {turn.number} of {owner.name}, before you were forked"


def _prompt(past: _Past) -> Said:
    state = past.turn.state
    ending = "" if state is TurnState.DONE else f" (not finished: {state})"
    path = past.files.prompt(past.turn.number)
    return Said((past.position, 0), f"The request of {past.name}{ending}", _ends_of(path), path)


def _messages(ledger: Reader, past: _Past, notes: Sequence[str]) -> Iterator[Said]:
    """Yield the turn's read messages, except those that `notes` will put in the next prompt."""
    read: list[Message] = ledger.messages(past.turn, MessageState.READ)
    for message in reversed(read):
        if not any(note.endswith(f"\n{message.text}") for note in notes):
            yield Said((past.position, message.id), f"A message during {past.name}", message.text)


def _answer(past: _Past) -> Said | None:
    path = past.files.answer(past.turn.number)
    if not os.path.isfile(path) or not (text := _ends_of(path)).strip():
        return None
    heading = f"The last answer, given in {past.name}. The next request may refer to it"
    return Said((past.position, 0), heading, text, path)


def _ends_of(path: str) -> str:
    """Return a file's text. Of a large file, return more of both ends than a handoff can hold."""
    if os.path.getsize(path) <= 2 * _READ_BYTES:
        return read_text(path)
    with open(path, "rb") as file:
        start = file.read(_READ_BYTES)
        file.seek(-_READ_BYTES, os.SEEK_END)
        return (start + file.read()).decode(errors="replace")
