"""Reads the notice with which `claude` replaces a model that `availableModels` forbids."""

import re

from bridge.claude.transcript.entries import Entry, field

_NOTICE = re.compile(r'Model "(.{1,200}?)" is restricted .{0,200}? Using (\S{1,200}) instead')


def replaced_model(entry: Entry) -> str | None:
    """Return a message if this entry of a stream or transcript says that the model is replaced."""
    found = entry.get("type") == "system" and _NOTICE.match(field(entry, str, "content"))
    if not found:
        return None
    asked, used = found.groups()
    is_alias = asked.isalpha() and asked.lower() in used
    return None if is_alias else f"the settings do not allow {asked}, so claude would use {used}"
