"""Stores the digest that a retired generation hands to its successor.

If the session gives none, one is written from the ledger at once, so that there always is one. The
session then still owes its own, and is asked again before each launch that would start a successor.
"""

import os
import re
import time

from bridge.claude.outcome.api_cures import TOO_LONG
from bridge.lifecycle.publishing import known_secrets, publish_text
from bridge.model import events
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import Fault, TurnError, TurnWarning
from bridge.model.states import RetireReason
from bridge.rules import digest
from bridge.store.conversation import first_generation_after, source_of, was_rejected
from bridge.store.faults import file_fault
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Generation, Handle, Turn
from bridge.util.formatting import plural


def handing_over(ledger: Reader, generation: Generation) -> Generation | None:
    """Return the retired generation whose digest the handle's next turn starts from, if any.

    `generation` is the handle's latest.
    """
    if generation.retired:
        return generation
    return None if generation.has_history else ledger.predecessor(generation)


def started_from(ledger: Reader, handle: Handle, generation: Generation) -> Generation | None:
    """Return the generation that this one succeeds. For a fork's first, that is its source's."""
    if predecessor := ledger.predecessor(generation):
        return predecessor
    while source := source_of(ledger, handle):
        went_on = first_generation_after(ledger, source, handle)
        last = went_on or ledger.latest_generation(source.id)
        if found := last if last.digest_source and not went_on else ledger.predecessor(last):
            return found
        handle = source
    return None


def take_answer(tx: Transaction, generation: Generation, answer: str) -> None:
    """Store the worker's answer as the digest.

    If its first answer is too long, the digest stays due, so that a shorter one is requested.
    """
    if not (text := answer.strip()):
        fall_back(tx, generation, "its answer was empty")
    elif generation.digest or digest.fits(text):
        _keep(tx, generation, digest.cut_to_fit(text), "agent")
    else:
        tx.update(generation, digest=text)
        size = f"{plural(len(text.splitlines()), 'line')}, {len(text)} characters"
        tx.log(generation.handle_id, events.Digest("too long, so asked for again", size))


def fall_back(tx: Transaction, generation: Generation, cause: str, lost: bool = False) -> None:
    """Store a digest without the worker's help. Unless its session is `lost`, it still owes one.

    This truncates the worker's first answer if there is one, or else summarises its latest turns.
    """
    tx.log(generation.handle_id, events.Digest("not written by the worker", cause))
    if generation.digest:
        _keep(tx, generation, digest.cut_to_fit(generation.digest), "agent")
        return
    handle = tx.handle(generation.handle_id)
    earlier = started_from(tx, handle, generation)
    text = digest.from_ledger(earlier and earlier.digest, _latest_exchanges(tx, handle, generation))
    lost = lost or generation.retired is RetireReason.LOST
    _keep(tx, generation, text, "ledger", owed=None if lost else cause)


def postpone(tx: Transaction, generation: Generation, cause: str) -> None:
    """Leave a due digest for the next launch, because it must not be asked for now."""
    fall_back(tx, tx.update(generation, digest_asked_for=()), cause)


def ask_again_before(tx: Transaction, generation: Generation, turn: Turn) -> None:
    """Make an owed digest due, once for each launch of the turn.

    A turn that waits out a fault asks only afterwards, since the request would meet that fault too.
    """
    launch = (turn.id, turn.launches)
    is_paused = turn.paused_at <= time.time() < turn.not_before
    if generation.digest_owed and generation.digest_asked_for != launch and not is_paused:
        ask_again(tx, tx.update(generation, digest_asked_for=launch))


def ask_again(tx: Transaction, generation: Generation) -> None:
    tx.update(generation, digest_due=True, digest=None, digest_source=None, digest_owed=None)


def announce(tx: Transaction, handle: Handle, generation: Generation, turn: Turn) -> None:
    """Note on a new session's first turn why the last one retired, and if its digest is missing."""
    if (giver := started_from(tx, handle, generation)) is None:
        return
    warnings = [one for one in turn.warnings if one.code != WarningCode.DIGEST_FROM_LEDGER]
    if giver.digest_source == "ledger":
        cause = giver.digest_owed or "it can't be resumed"
        message = (
            f"the last session wrote no digest ({cause}), so this one starts from the earlier "
            "prompts and the latest answers"
        )
        warnings.append(TurnWarning(WarningCode.DIGEST_FROM_LEDGER, message))
    recycled = giver.retired if giver.handle_id == handle.id else None
    tx.update(turn, warnings=tuple(warnings), recycled=recycled)


def overflowed(ledger: Reader, turn: Turn, error: Fault | TurnError | None) -> bool:
    """True if the turn's last launch started a session, and with this error was too long for it."""
    last = ledger.last_invocation(turn)
    if last is None or last.resumed or last.forked or error is None:
        return False
    return error.code == ErrorCode.API_ERROR and bool(re.search(TOO_LONG, error.message, re.I))


def _latest_exchanges(
    ledger: Reader, handle: Handle, generation: Generation
) -> list[digest.Exchange]:
    """Return the generation's latest turns. A fork that never answered has its source's."""
    if not generation.resumable and (source := source_of(ledger, handle)):
        return _latest_exchanges(ledger, source, ledger.latest_generation(source.id))
    files = HandleFiles(ledger.project, handle)
    latest = ledger.latest_turns(generation, digest.LATEST_TURNS)
    return [_exchange(files, turn) for turn in latest if not was_rejected(turn)]


def _exchange(files: HandleFiles, turn: Turn) -> digest.Exchange:
    def start_of(path: str) -> str:
        return read_text(path, 4 * digest.MAX_CHARS) if os.path.isfile(path) else "(not on disk)"

    if turn.error:
        answer = f"(nothing: {turn.state}, {turn.error.code})"
    else:
        answer = start_of(files.answer(turn.number))
    return digest.Exchange(turn.number, start_of(files.prompt(turn.number)), answer)


def _keep(
    tx: Transaction, generation: Generation, text: str, source: str, owed: str | None = None
) -> None:
    handle = tx.handle(generation.handle_id)
    generation = tx.update(
        generation, digest_due=False, digest=text, digest_source=source, digest_owed=owed
    )
    tx.log(handle.id, events.Recycled(generation.number, len(text.splitlines()), source))
    path = HandleFiles(tx.project, handle).digest(generation.number)
    try:
        publish_text(path, f"{text}\n", known_secrets(handle))
        tx.update(generation, digest_path=path)
    except OSError as error:
        tx.log(handle.id, events.Digest("not published", file_fault(error).message))
