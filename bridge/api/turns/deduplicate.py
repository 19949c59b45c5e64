"""Recognises a call that repeats an earlier one, so that no work is done twice by accident."""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from bridge.api.turns.request import Submission, Verb
from bridge.claude.transcript.entries import size_of
from bridge.lifecycle.turns import closes_after
from bridge.model.codes import WarningCode
from bridge.model.effort import Effort
from bridge.model.endings import TurnWarning
from bridge.model.options import TurnOptions, flag_of, options_of
from bridge.model.parsing import turn_reference
from bridge.profiles.compare import differing_options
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
    """Return the undelivered turn that this `ask` repeats, unless a later one was delivered."""
    if asked.verb is not Verb.ASK or "key" in asked.options:
        return None
    if handle.closed_at is not None and not closes_after(handle, ledger.newest_turn(handle.id)):
        return None
    role, steps = asked.options.get("role", "").strip().lower(), asked.options.get("steps")
    for turn in _with_same_prompt(ledger, handle, asked.prompt):
        same_part = (turn.role or "") == role and (not steps or set(steps) == set(turn.steps))
        moved_past = turn.state.ended and ledger.has_delivered_after(turn)
        lacks_check = turn.no_check and not asked.options.get("no_check")
        if same_part and turn.attached == attached and not (moved_past or lacks_check):
            return turn
    return None


def repeat_warnings(ledger: Reader, handle: Handle, asked: Submission) -> Iterator[TurnWarning]:
    """Warn if an `ask` has the prompt of an undelivered turn that it could not join."""
    if asked.verb is Verb.ASK and "key" not in asked.options:
        for turn in islice(_with_same_prompt(ledger, handle, asked.prompt), 1):
            ref = f"{handle.name}#{turn.number}"
            message = f"{ref} has the same prompt, is not collected, and could not be joined"
            yield TurnWarning(
                WarningCode.REPEATED, f"{message}; --key makes a repeat the same turn"
            )


def join_warnings(ledger: Reader, turn: Turn, asked: Submission) -> Iterator[TurnWarning]:
    """Warn of everything that this call asks for and the turn that it joins does not have."""
    handle = ledger.handle(turn.handle_id)
    path = HandleFiles(ledger.project, handle).prompt(turn.number)
    if os.path.exists(path) and read_text(path) != asked.prompt:
        yield TurnWarning(
            WarningCode.KEY_REUSED, "a call with this key had another prompt, which was not sent"
        )
    code = WarningCode.KEY_REUSED if "key" in asked.options else WarningCode.JOINED
    for flag in differing_options(asked.options, handle.profile):
        yield TurnWarning(code, f"a repeat of this call had another {flag}, which was not taken")
    for name, option in options_of(TurnOptions).items():
        given = asked.options.get(name)
        if option.compared and given is not None and not _has(ledger, handle, turn, name, given):
            message = f"a call that joined it had another {flag_of(name)}, which was not taken"
            yield TurnWarning(WarningCode.JOINED, message)


def _has(ledger: Reader, handle: Handle, turn: Turn, name: str, given: Any) -> bool:
    """True if the turn satisfies an option. Most options are the turn's field of the same name."""
    match name:
        case "effort":
            return not isinstance(given, Effort) or given.rung <= turn.effort.rung
        case "once":
            return not given or bool(handle.closed_at) or closes_after(handle, turn)
        case "role":
            return bool(given.strip().lower() == turn.role)
        case "steps":
            return set(given) == set(turn.steps)
        case "with_":
            return _attaches(ledger, turn, given)
    return bool(getattr(turn, name) == given)


def _attaches(ledger: Reader, turn: Turn, references: Sequence[str]) -> bool:
    """A handle's name matches any of its turns, since its newest may have changed meanwhile."""
    attached: set[tuple[str, int | None]] = set()
    for other in map(ledger.turn_by_id, turn.attached):
        author = ledger.handle(other.handle_id).name
        attached |= {(author, None), (author, other.number)}
    return attached >= set(map(turn_reference, references))


def _with_same_prompt(ledger: Reader, handle: Handle, prompt: str) -> Iterator[Turn]:
    """Yield the handle's undelivered turns that have this prompt, newest first."""
    files, size = HandleFiles(ledger.project, handle), len(prompt.encode())
    for turn in ledger.undelivered(handle.id)[::-1]:
        path = files.prompt(turn.number)
        if size_of(path) == size and read_text(path) == prompt:
            yield turn
