"""Finds a session's transcript, and reads the fields of its entries.

The format belongs to Claude Code and may change in any release, so no field is trusted to be
present or to have its usual type.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeVar

from bridge.model.usage import Usage
from bridge.util.text import replace_surrogates

T = TypeVar("T")
Entry = Mapping[str, Any]

MAX_COUNT = 10**12
_MODEL_USAGE = ("inputTokens", "outputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")


def find_transcript(claude_home: str, session_id: str) -> str | None:
    with suppress(OSError), os.scandir(os.path.join(claude_home, "projects")) as folders:
        paths = (os.path.join(folder.path, f"{session_id}.jsonl") for folder in folders)
        return next(filter(os.path.isfile, paths), None)
    return None


def subagent_transcripts(transcript: str, since: float) -> list[str]:
    """Return the subagents' transcripts that changed since that time, the most recent first."""
    folder = os.path.join(transcript.removesuffix(".jsonl"), "subagents")
    paths = (os.path.join(at, name) for at, _, names in os.walk(folder) for name in names)
    recent = [path for path in paths if path.endswith(".jsonl") and modified(path) >= since]
    return sorted(recent, key=modified, reverse=True)


def size_of(path: str | None) -> int:
    """Return a file's size, or 0 if there is no such file."""
    with suppress(OSError):
        return os.path.getsize(path) if path else 0
    return 0


def modified(path: str | None) -> float:
    """Return a file's modification time, or 0 if there is no such file."""
    with suppress(OSError):
        return os.path.getmtime(path) if path else 0.0
    return 0.0


def field(entry: Entry, kind: type[T], *keys: str) -> T:
    """Return the value at a path of keys if it has type `kind`, or else that type's empty value."""
    value: Any = entry
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    if type(value) is not kind:
        return kind()
    return replace_surrogates(value) if isinstance(value, str) else value  # type: ignore[return-value]


def number(entry: Entry, key: str) -> float | None:
    """Return the number under a key, or None if it is missing, negative or implausibly large."""
    value = entry.get(key)
    return value if isinstance(value, int | float) and 0 <= value <= MAX_COUNT else None


def kind_of(entry: Entry) -> str:
    """Return the entry's type, or its subtype if it is a `system` entry."""
    kind = field(entry, str, "type")
    return field(entry, str, "subtype") if kind == "system" else kind


def written_at(entry: Entry) -> float | None:
    with suppress(ValueError, OverflowError, OSError):
        when = datetime.fromisoformat(field(entry, str, "timestamp")).timestamp()
        return when if 0 < when < 2**33 else None
    return None


def is_from_model(entry: Entry) -> bool:
    """True if the entry is a real reply from the model.

    Claude Code also writes `assistant` entries of its own to report errors.
    """
    message = field(entry, dict, "message")
    return kind_of(entry) == "assistant" and bool(message) and message.get("model") != "<synthetic>"


def blocks(entry: Entry, kind: str) -> list[Entry]:
    """Return the entry's content blocks of one type. A plain string counts as a text block."""
    if text := field(entry, str, "message", "content"):
        return [{"text": text}] if kind == "text" else []
    content = field(entry, list, "message", "content")
    return [block for block in content if field(block, str, "type") == kind]


def text_of(entry: Entry) -> str:
    return "".join(field(block, str, "text") for block in blocks(entry, "text"))


def result_text(result: Entry) -> str:
    """Return the text of a `tool_result` block, whose content is a string or a list of blocks."""
    parts = (field(block, str, "text") for block in field(result, list, "content"))
    return field(result, str, "content") or "\n".join(filter(None, parts))


def request_usage(entry: Entry) -> Usage:
    """Return the tokens of the API request that produced this entry."""
    usage = field(entry, dict, "message", "usage")
    return Usage(*(int(number(usage, name) or 0) for name in Usage._fields))


def models_usage(by_model: Entry) -> Usage:
    """Add up the tokens of all models in a `modelUsage` table."""
    models = [field(by_model, dict, name) for name in by_model]
    return Usage(*(sum(int(number(model, key) or 0) for model in models) for key in _MODEL_USAGE))


def tool_subject(call: Entry) -> str:
    """Return what a tool call is about: its command, file, pattern or description."""
    keys = ("command", "file_path", "pattern", "url", "query", "description", "skill", "prompt")
    return next(filter(None, (field(call, str, "input", key) for key in keys)), "")


def api_fault(entry: Entry) -> str:
    """Describe an `api_error` entry in one line."""
    error = field(entry, dict, "error")
    cause = field(error, str, "formatted") or field(error, str, "message")
    status, attempt = number(error, "status"), number(entry, "retryAttempt")
    if status and str(status) not in cause:
        cause = f"{status} {cause}".strip()
    count = f" (retry {attempt} of {number(entry, 'maxRetries') or '?'})" if attempt else ""
    return (cause[:160] or "a network error") + count
