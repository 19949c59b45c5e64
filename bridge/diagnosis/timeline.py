"""One timeline of a name: the bridge's own events, and what its transcripts show."""

import heapq
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from bridge.claude import entries, jsonlines
from bridge.claude.entries import Entry, field
from bridge.prompts import built_in, fill
from bridge.rules.masking import mask, secrets_of
from bridge.rules.text import one_line
from bridge.store.ledger import Ledger

_WIDTH = 200


class Line(NamedTuple):
    at: float
    source: str
    """`bridge`, `worker` or `subagent`."""
    kind: str
    text: str


class Timeline:
    """Each `read` gives the lines that are new since the one before."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._last_event = 0
        self._last_invocation = 0
        self._sessions: dict[str, str] = {}
        self._offsets: dict[str, int] = {}
        self._secrets: list[str] = []
        reread, handoff = (re.escape(fill(built_in(n), digest="@")) for n in ("reread", "handoff"))
        self._preamble = re.compile(rf"\A{reread}\s*(?:{handoff.replace('@', '.*?')})?", re.S)

    def read(self, ledger: Ledger) -> Iterator[Line]:
        handles = ledger.namesakes(self._name)
        self._secrets = [
            secret for handle in handles for secret in secrets_of(os.environ, handle.profile)
        ]
        events = [e for one in handles for e in ledger.events(one.id, self._last_event)]
        launched = [
            i for handle in handles for i in ledger.invocations(handle.id, self._last_invocation)
        ]
        self._last_event = max((event.id for event in events), default=self._last_event)
        self._last_invocation = max((one.id for one in launched), default=self._last_invocation)
        # Of the sessions read before, only the last can still grow.
        self._sessions = dict(list(self._sessions.items())[-1:])
        self._sessions |= {one.session_id: one.claude_home for one in launched}
        own = (Line(event.at, "bridge", event.kind, event.words(self._name)) for event in events)
        return heapq.merge(own, self._transcripts(), key=_time)

    def _transcripts(self) -> Iterator[Line]:
        for session_id, home in self._sessions.items():
            if path := entries.find_transcript(home, session_id):
                inner = (self._lines(p, "subagent") for p in entries.subagent_transcripts(path, 0))
                yield from heapq.merge(self._lines(path, "worker"), *inner, key=_time)

    def _lines(self, path: str, source: str) -> Iterator[Line]:
        for raw, offset in jsonlines.forward(path, self._offsets.get(path, 0)):
            self._offsets[path] = offset
            entry = jsonlines.parse(raw)
            if at := entries.written_at(entry):
                for kind, text in _happenings(entry):
                    text = self._preamble.sub("", text)[: 20 * _WIDTH]
                    yield Line(at, source, kind, one_line(mask(text, self._secrets), _WIDTH))


def _time(line: Line) -> float:
    return line.at


def _happenings(entry: Entry) -> Iterator[tuple[str, str]]:
    kind = entries.kind_of(entry)
    text = " ".join(field(block, str, "text") for block in entries.blocks(entry, "text"))
    if kind == "api_error":
        yield "api_error", entries.api_fault(entry)
    elif kind == "compact_boundary":
        yield "compacted", "Claude Code compacted the conversation"
    elif kind == "user":
        if text and not entry.get("isMeta"):
            yield "prompt", text
        for result in entries.blocks(entry, "tool_result"):
            if result.get("is_error"):
                yield "tool_error", field(result, str, "content")
    elif kind == "assistant":
        if text:
            yield "said" if entries.is_from_model(entry) else "api_error", text
        for call in entries.blocks(entry, "tool_use"):
            yield "tool", f"{field(call, str, 'name')} {entries.tool_subject(call)}"
