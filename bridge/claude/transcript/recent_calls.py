"""Reads the latest tool calls of a transcript, each with its result if it has one."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from bridge.claude.transcript import entries, jsonlines
from bridge.claude.transcript.entries import Entry, field

_TAIL_BYTES = 2 * jsonlines.MAX_LINE_BYTES
_TAIL_LINES = 200


class RecentCall(NamedTuple):
    id: str
    tool: str
    subject: str
    result: Entry | None


def recent_calls(transcript: str, start: int, end: int | None = None) -> Iterator[RecentCall]:
    """Yield the calls near the end of what lies between two offsets, newest first."""
    end = entries.size_of(transcript) if end is None else end
    results: dict[str, Entry] = {}
    lines = jsonlines.backward(transcript, max(start, end - _TAIL_BYTES), end)
    for line in islice(lines, _TAIL_LINES):
        entry = jsonlines.parse(line) if b'"tool_' in line else {}
        for result in entries.blocks(entry, "tool_result"):
            results[field(result, str, "tool_use_id")] = result
        for call in reversed(entries.blocks(entry, "tool_use")):
            call_id, tool = field(call, str, "id"), field(call, str, "name")
            yield RecentCall(call_id, tool, entries.tool_subject(call), results.get(call_id))
