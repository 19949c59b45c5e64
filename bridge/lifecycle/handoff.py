"""Stores the digest that a retired generation hands to its successor."""

import os

from bridge.model import events
from bridge.rules import digest
from bridge.store.faults import file_fault
from bridge.store.files import publish, read_text
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.rows import Generation, Turn
from bridge.util.formatting import plural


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


def fall_back(tx: Transaction, generation: Generation, cause: str) -> None:
    """Store a digest without asking the worker again.

    This truncates the worker's first answer if there is one, or else summarises its latest turns.
    """
    tx.log(generation.handle_id, events.Digest("not written by the worker", cause))
    if generation.digest:
        _keep(tx, generation, digest.cut_to_fit(generation.digest), "agent")
        return
    files = HandleFiles(tx.project, tx.handle(generation.handle_id))
    latest = tx.latest_turns(generation, digest.LATEST_TURNS)
    predecessor = tx.predecessor(generation)
    earlier = predecessor.digest if predecessor else None
    text = digest.from_ledger(earlier, [_exchange(files, turn) for turn in latest])
    _keep(tx, generation, text, "ledger")


def _exchange(files: HandleFiles, turn: Turn) -> digest.Exchange:
    def start_of(path: str) -> str:
        return read_text(path, 4 * digest.MAX_CHARS) if os.path.isfile(path) else "(not on disk)"

    if turn.error:
        answer = f"(nothing: {turn.state}, {turn.error.code})"
    else:
        answer = start_of(files.answer(turn.number))
    return digest.Exchange(turn.number, start_of(files.prompt(turn.number)), answer)


def _keep(tx: Transaction, generation: Generation, text: str, source: str) -> None:
    handle = tx.handle(generation.handle_id)
    generation = tx.update(generation, digest_due=False, digest=text, digest_source=source)
    tx.log(handle.id, events.Recycled(generation.number, len(text.splitlines()), source))
    path = HandleFiles(tx.project, handle).digest(generation.number)
    try:
        publish(path, f"{text}\n".encode())
        tx.update(generation, digest_path=path)
    except OSError as error:
        tx.log(handle.id, events.Digest("not published", file_fault(error).message))
