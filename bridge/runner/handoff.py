"""Settling what digest a retired generation leaves. Each function runs inside a transaction."""

import os

from bridge.rules import digest
from bridge.rules.figures import plural
from bridge.store.database import file_fault
from bridge.store.files import publish, read_text
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Generation, Turn


def take_answer(ledger: Ledger, generation: Generation, answer: str) -> None:
    """Keep the worker's digest. A first one that is too long leaves it due, to be asked again."""
    if not (text := answer.strip()):
        fall_back(ledger, generation, "its answer was empty")
    elif generation.digest or digest.fits(text):
        _keep(ledger, generation, digest.cut_to_fit(text), "agent")
    else:
        ledger.update(generation, digest=text)
        size = f"{plural(len(text.splitlines()), 'line')}, {len(text)} characters"
        ledger.log(generation.handle_id, "digest", f"too long ({size}); asking for a shorter one")


def fall_back(ledger: Ledger, generation: Generation, cause: str) -> None:
    """The worker can't be asked, or asked again: cut its first answer, or write one for it."""
    ledger.log(generation.handle_id, "digest", f"not had from the worker: {cause}")
    if generation.digest:
        _keep(ledger, generation, digest.cut_to_fit(generation.digest), "agent")
        return
    files = HandleFiles(ledger.project, ledger.handle(generation.handle_id))
    latest = ledger.latest_turns(generation, digest.LATEST_TURNS)
    predecessor = ledger.predecessor(generation)
    earlier = predecessor.digest if predecessor else None
    text = digest.from_ledger(earlier, [_exchange(files, turn) for turn in latest])
    _keep(ledger, generation, text, "ledger")


def _exchange(files: HandleFiles, turn: Turn) -> digest.Exchange:
    def start_of(path: str) -> str:
        return read_text(path, 4 * digest.MAX_CHARS) if os.path.isfile(path) else "(not on disk)"

    if turn.error:
        answer = f"(nothing: {turn.state}, {turn.error.code})"
    else:
        answer = start_of(files.answer(turn.number))
    return digest.Exchange(turn.number, start_of(files.prompt(turn.number)), answer)


def _keep(ledger: Ledger, generation: Generation, text: str, source: str) -> None:
    handle = ledger.handle(generation.handle_id)
    generation = ledger.update(generation, digest_due=False, digest=text, digest_source=source)
    lines = plural(len(text.splitlines()), "line")
    ledger.log(handle.id, "recycled", f"generation {generation.number} left {lines} ({source})")
    path = HandleFiles(ledger.project, handle).digest(generation.number)
    try:
        publish(path, f"{text}\n".encode())
        ledger.update(generation, digest_path=path)
    except OSError as error:
        ledger.log(handle.id, "digest", f"not published: {file_fault(error).message}")
