"""Reading a running invocation's progress. Its runner saves how far it has read, for others."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress

from bridge.claude.transcript.entries import find_transcript
from bridge.claude.transcript.progress import Progress, read_progress
from bridge.rules.masking import Secret, without
from bridge.store.files import read_text
from bridge.store.layout import InvocationFiles, invocation_files
from bridge.store.reader import Reader
from bridge.store.rows import Invocation
from bridge.util.atomic_write import write_in_existing_folder
from bridge.util.values import plain, reader_of, with_texts


def progress_of(ledger: Reader, invocation: Invocation, known: Progress | None = None) -> Progress:
    """Return the progress so far. `known` is the caller's previous result, if it has one."""
    progress = known or _saved(invocation_files(ledger, invocation).progress)
    if progress.threads:
        transcript: str | None = progress.threads[0].path
    else:
        transcript = find_transcript(invocation.claude_home, invocation.session_id)
    if transcript is None:
        return progress
    start, launched_at = invocation.transcript_from, invocation.started_at
    return read_progress(progress, transcript, start, launched_at, invocation.own_since)


def last_decision(ledger: Reader, invocation: Invocation) -> float:
    """Return the monotonic time of the last approval or denial. Waiting for one is not a stall."""
    clocks = (request.settled_clock for request in ledger.requests_of(invocation))
    return max((clock for clock in clocks if clock is not None), default=-math.inf)


def save(files: InvocationFiles, progress: Progress, secrets: Sequence[Secret]) -> None:
    """Save the progress, without secrets in its calls and results. Paths must stay readable."""
    kept = plain(progress)
    for thread in kept["threads"]:
        for key in ("open_calls", "repeats"):
            thread[key] = with_texts(thread[key], lambda text: without(text, secrets))
    with suppress(OSError):
        write_in_existing_folder(files.progress, json.dumps(kept).encode(), durable=False)


def _saved(path: str) -> Progress:
    with suppress(OSError, ValueError, TypeError):
        progress: Progress = reader_of(Progress)(json.loads(read_text(path)))
        return progress
    return Progress()
