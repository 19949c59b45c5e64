"""Merges the bridge's events with a handle's transcripts into the timeline that `logs` shows."""

import heapq
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from bridge.claude.transcript import entries, jsonlines
from bridge.claude.transcript.timeline import timeline_events
from bridge.model.results import LogEntry
from bridge.prompts import built_in, fill
from bridge.rules.masking import Secret, mask
from bridge.store import paging
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.paging import Extent
from bridge.store.reader import Reader
from bridge.store.rows import Event, Invocation
from bridge.util.formatting import iso_utc
from bridge.util.text import one_line

_WIDTH = 200
_LONGEST_SECRET = 400
_ERROR_START = 40
_END_READ = 4000


class Line(NamedTuple):
    at: float
    entry: LogEntry


class Timeline:
    """A timeline that remembers its position, so each `read` returns only the new lines."""

    def __init__(self, ledger: Reader, env: Mapping[str, str], extent: Extent) -> None:
        self._env, self._extent, self._root = env, extent, ledger.project.root
        self._last_event = self._last_invocation = 0
        self._offsets: dict[str, int] = {}
        self._handles: dict[int, tuple[str, list[Secret]]] = {}

    def read(self, ledger: Reader) -> Iterator[Line]:
        return heapq.merge(self._events(ledger), self._transcripts(ledger), key=_time)

    def last(self, ledger: Reader, count: int) -> list[Line]:
        """Return the last `count` lines without reading the rest.

        Use it instead of a first `read`.
        """
        events = list(islice(paging.events(ledger, self._extent, newest_first=True), count or 1))
        self._last_event = events[0].id if events else 0
        lines = [self._own_line(ledger, event) for event in reversed(events)]
        lines += reversed(list(islice(self._backward(ledger), count or 1)))
        return sorted(lines, key=_time)[-count:] if count else []

    def _events(self, ledger: Reader) -> Iterator[Line]:
        for event in paging.events(ledger, self._extent, after=self._last_event):
            self._last_event = event.id
            yield self._own_line(ledger, event)

    def _own_line(self, ledger: Reader, event: Event) -> Line:
        name, secrets = self._handle(ledger, event.handle_id)
        text = mask(event.words(name), secrets)
        at = iso_utc(event.at)
        return Line(
            event.at, LogEntry(event.id, at, event.kind, self._root, name, event.turn, text)
        )

    def _transcripts(self, ledger: Reader) -> Iterator[Line]:
        if self._extent.name is None:
            return
        # Of the invocations that were read before, only the last can have written more.
        for invocation in paging.invocations(ledger, self._extent, after=self._last_invocation - 1):
            self._last_invocation = invocation.id
            parts = (
                self._lines(ledger, invocation, source, self._forward(path, start, end))
                for source, path, start, end in _parts(ledger, invocation)
            )
            yield from heapq.merge(*parts, key=_time)

    def _forward(self, path: str, start: int, end: int) -> Iterator[bytes]:
        for raw, offset in jsonlines.forward(path, max(start, self._offsets.get(path, 0)), end):
            self._offsets[path] = offset
            yield raw

    def _backward(self, ledger: Reader) -> Iterator[Line]:
        if self._extent.name is None:
            return
        for invocation in paging.invocations(ledger, self._extent, newest_first=True):
            self._last_invocation = max(self._last_invocation, invocation.id)
            parts = []
            for source, path, start, end in _parts(ledger, invocation):
                self._offsets.setdefault(path, end)
                raws = jsonlines.backward(path, start, end)
                parts.append(self._lines(ledger, invocation, source, raws))
            yield from heapq.merge(*parts, key=_time, reverse=True)

    def _lines(
        self, ledger: Reader, invocation: Invocation, source: str, raws: Iterable[bytes]
    ) -> Iterator[Line]:
        name, secrets = self._handle(ledger, invocation.handle_id)
        for entry in map(jsonlines.parse, raws):
            at = entries.written_at(entry)
            if at and at >= max(self._extent.since, invocation.own_since):
                for kind, text in timeline_events(entry):
                    shorten = _both_ends if kind == "tool_error" else _start
                    is_sent = (kind, source) == ("prompt", "worker")
                    shown = shorten(_asked(ledger, invocation, text) if is_sent else text, secrets)
                    whose = self._root, name, invocation.turn
                    yield Line(at, LogEntry(None, iso_utc(at), kind, *whose, shown, source))

    def _handle(self, ledger: Reader, handle_id: int) -> tuple[str, list[Secret]]:
        if handle_id not in self._handles:
            handle = ledger.handle(handle_id)
            self._handles[handle_id] = handle.name, handle.secrets(self._env)
        return self._handles[handle_id]


def _parts(ledger: Reader, invocation: Invocation) -> Iterator[tuple[str, str, int, int]]:
    """Yield the source, path, start offset and end offset of each transcript of an invocation."""
    path = entries.find_transcript(invocation.claude_home, invocation.session_id)
    if path is None:
        return
    following = ledger.next_invocation(invocation)
    end = invocation.transcript_end(following)
    yield "worker", path, invocation.transcript_from, entries.size_of(path) if end is None else end
    until = following.started_at if following else math.inf
    for inner in entries.subagent_transcripts(path, invocation.started_at):
        if entries.modified(inner) < until:
            yield "subagent", inner, 0, entries.size_of(inner)


def _asked(ledger: Reader, invocation: Invocation, sent: str) -> str:
    """Return a prompt from the caller's own words on, without the handoff and the bridge's notes.

    This looks for those words, since the notes differ between releases and between projects.
    """
    sent = sent.removeprefix(fill(built_in("reread")))
    if invocation.turn is None:
        return sent
    path = HandleFiles(ledger.project, ledger.handle(invocation.handle_id)).prompt(invocation.turn)
    try:
        asked = read_text(path).strip()
    except OSError:
        return sent
    for paragraph in re.finditer(r"\A\s*|\n\n\s*", sent):
        start, end = paragraph.end(), paragraph.end() + len(asked)
        if sent.startswith(asked, start) and not sent[end : end + 2].strip():
            return sent[start:]
    return sent


def _start(text: str, secrets: list[Secret], width: int = _WIDTH) -> str:
    return one_line(mask(one_line(text, width + _LONGEST_SECRET), secrets), width)


def _both_ends(error: str, secrets: list[Secret]) -> str:
    """Shorten an error to its start, which has the exit code, and its end, which has the cause."""
    end = " ".join(mask(error[-_END_READ:], secrets).split())
    if len(error) <= _END_READ and len(end) <= _ERROR_START + _WIDTH:
        return end
    return f"{_start(error, secrets, _ERROR_START).removesuffix('…')} … {end[-_WIDTH:]}"


def _time(line: Line) -> float:
    return line.at
