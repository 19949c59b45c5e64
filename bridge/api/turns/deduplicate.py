"""Recognises a call that repeats an earlier one, so that no work is done twice by accident."""

import json
import os
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from bridge.api.turns.request import Submission, Verb
from bridge.claude.transcript.entries import size_of
from bridge.lifecycle.turns import closes_after
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.effort import Effort
from bridge.model.endings import TurnWarning
from bridge.model.errors import Refused
from bridge.model.hints import advise
from bridge.model.options import STORED, Options, TurnOptions, flag_of, options_of
from bridge.model.parsing import turn_reference
from bridge.profiles.compare import differing_options
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn

# The options that decide who answers, and in what form.
_SHAPING = [name for name, stored in STORED.items() if stored.loses_cache]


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


def checksums(handle: Handle, options: Options) -> dict[str, int]:
    """Return what a turn keeps of its call, since `set` and `retry` may change the values later."""
    own = {name: getattr(handle.profile, name) for name in _SHAPING}
    return {name: _checksum(value) for name, value in (own | options).items() if value is not None}


def check_same_call(ledger: Reader, turn: Turn, asked: Submission) -> None:
    """Refuse a repeat that asks for something that its turn doesn't have."""
    handle = ledger.handle(turn.handle_id)
    if not (differing := list(_differences(ledger, handle, turn, asked))):
        return
    ref, what = f"{handle.name}#{turn.number}", ", ".join(differing)
    if "key" in asked.options:
        message = f"{ref} has this key, but differs in {what}"
        words = "give this call a --key of its own, or run {} for that turn's answer"
    else:
        message = f"{ref} has this prompt and is not collected, but differs in {what}"
        words = "add a --key to make this a new turn, or run {} for that turn's answer"
    raise Refused(ErrorCode.REPEAT_DIFFERS, message, advise(words, ["wait", ref]))


def _differences(ledger: Reader, handle: Handle, turn: Turn, asked: Submission) -> Iterator[str]:
    path = HandleFiles(ledger.project, handle).prompt(turn.number)
    if os.path.exists(path) and read_text(path) != asked.prompt:
        yield "prompt"
    if not _attaches(ledger, turn, asked.options.get("with_", ())):
        yield flag_of("with_")
    if turn.no_check and "no_check" not in asked.options:
        yield flag_of("no_check")
    new = {
        name: value
        for name, value in asked.options.items()
        if name != "with_" and turn.asked.get(name) != _checksum(value)
    }
    reshaped = [flag_of(name) for name in _SHAPING if name in new and name in turn.asked]
    yield from dict.fromkeys([*reshaped, *differing_options(new, handle.profile)])
    for name, option in options_of(TurnOptions).items():
        if option.compared and name in new and not _has(handle, turn, name, new[name]):
            yield flag_of(name)


def _checksum(value: object) -> int:
    return zlib.crc32(json.dumps(value, sort_keys=True, default=str).encode())


def _has(handle: Handle, turn: Turn, name: str, given: Any) -> bool:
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
    return bool(getattr(turn, name) == given)


def _attaches(ledger: Reader, turn: Turn, references: Sequence[str]) -> bool:
    """True if the turn's attachments are the ones that the references name.

    A handle's name matches any of its turns, since its newest may have changed meanwhile.
    """
    given = set(map(turn_reference, references))
    matched: set[tuple[str, int | None]] = set()
    for other in map(ledger.turn_by_id, turn.attached):
        author = ledger.handle(other.handle_id).name
        if not (names := given & {(author, None), (author, other.number)}):
            return False
        matched |= names
    return matched == given


def _with_same_prompt(ledger: Reader, handle: Handle, prompt: str) -> Iterator[Turn]:
    """Yield the handle's undelivered turns that have this prompt, newest first."""
    files, size = HandleFiles(ledger.project, handle), len(prompt.encode())
    for turn in ledger.undelivered(handle.id)[::-1]:
        path = files.prompt(turn.number)
        if size_of(path) == size and read_text(path) == prompt:
            yield turn
