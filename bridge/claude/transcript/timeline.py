"""Turns transcript entries into the events that a timeline shows."""

from collections.abc import Iterator

from bridge.claude.transcript import entries
from bridge.claude.transcript.entries import Entry, field


def timeline_events(entry: Entry) -> Iterator[tuple[str, str]]:
    """Yield the kind and the text of each event in a transcript entry."""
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
                yield "tool_error", entries.result_text(result)
    elif kind == "assistant":
        if text:
            yield "said" if entries.is_from_model(entry) else "api_error", text
        for call in entries.blocks(entry, "tool_use"):
            yield "tool", f"{field(call, str, 'name')} {entries.tool_subject(call)}"
