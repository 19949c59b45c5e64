"""Knowing a call that repeats an earlier one, so that no work is done twice behind its caller's
back.
"""

import os
from collections.abc import Iterator
from itertools import islice

from bridge.api.turns.request import Submission, Verb
from bridge.claude.transcript.entries import size_of
from bridge.lifecycle.turns import closes_after
from bridge.model.codes import WarningCode
from bridge.model.effort import Effort
from bridge.model.endings import TurnWarning
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn


def keyed_turn(ledger: Reader, asked: Submission) -> Turn | None:
    key = asked.options.get("key")
    return ledger.keyed_turn(asked.name, key) if key else None


def joinable_turn(
    ledger: Reader, handle: Handle, asked: Submission, attached: tuple[int, ...]
) -> Turn | None:
    """The undelivered turn that this `ask` repeats, unless the caller has since moved past it."""
    if asked.verb is not Verb.ASK or "key" in asked.options:
        return None
    if handle.closed_at is not None and not closes_after(handle, ledger.newest_turn(handle.id)):
        return None
    role, steps = asked.options.get("role", "").strip().lower(), asked.options.get("steps")
    for turn in _with_same_prompt(ledger, handle, asked.prompt):
        same_part = (turn.role or "") == role and (not steps or set(steps) == set(turn.steps))
        moved_past = turn.state.ended and ledger.has_delivered_after(turn)
        if same_part and turn.attached == attached and not moved_past:
            return turn
    return None


def repeat_warnings(ledger: Reader, handle: Handle, asked: Submission) -> Iterator[TurnWarning]:
    """For an `ask` that could join no turn."""
    if asked.verb is Verb.ASK and "key" not in asked.options:
        for turn in islice(_with_same_prompt(ledger, handle, asked.prompt), 1):
            ref = f"{handle.name}#{turn.number}"
            message = f"{ref} has the same prompt, is not collected, and could not be joined"
            yield TurnWarning(
                WarningCode.REPEATED, f"{message}; --key makes a repeat the same turn"
            )


def join_warnings(ledger: Reader, turn: Turn, asked: Submission) -> Iterator[TurnWarning]:
    """What this call asks that the turn that it joins does not have."""
    handle = ledger.handle(turn.handle_id)
    path = HandleFiles(ledger.project, handle).prompt(turn.number)
    if os.path.exists(path) and read_text(path) != asked.prompt:
        yield TurnWarning(
            WarningCode.KEY_REUSED, "a call with this key had another prompt, which was not sent"
        )
    if asked.options.get("timeout", turn.timeout) != turn.timeout:
        yield TurnWarning(
            WarningCode.JOINED, "a call that joined it had another --timeout, which was not taken"
        )
    if asked.options.get("once") and not (handle.closed_at or closes_after(handle, turn)):
        yield TurnWarning(
            WarningCode.JOINED, "a call that joined it had --once, but the handle stays open"
        )
    effort = asked.options.get("effort")
    if isinstance(effort, Effort) and effort.rung > turn.effort.rung:
        yield TurnWarning(
            WarningCode.JOINED, "a call that joined it had a higher --effort, which was not taken"
        )


def _with_same_prompt(ledger: Reader, handle: Handle, prompt: str) -> Iterator[Turn]:
    """The undelivered ones, newest first."""
    files, size = HandleFiles(ledger.project, handle), len(prompt.encode())
    for turn in ledger.undelivered(handle.id)[::-1]:
        path = files.prompt(turn.number)
        if size_of(path) == size and read_text(path) == prompt:
            yield turn
