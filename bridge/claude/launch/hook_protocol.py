"""The bridge's own hooks as `claude` sees them: their settings, their input and their answers."""

import json
import math
from typing import Any

from bridge.claude.transcript.entries import Entry, field
from bridge.model.tool_calls import Call
from bridge.util.text import mend
from bridge.util.values import with_texts

MESSAGE_ROOM = 9000
"""In UTF-16 units. `claude` replaces a longer text with a preview."""
_LONGEST_TIMEOUT_S = 2_000_000  # more would overflow its timer
_SPARE_S = 60


def asking_settings(command: str, timeout_s: float) -> dict[str, Any]:
    """Our own time limit comes first, so that the denial has a reason."""
    limit = math.ceil(min(timeout_s + _SPARE_S, _LONGEST_TIMEOUT_S))
    return _settings("PermissionRequest", {"command": command, "timeout": limit})


def after_step_settings(command: str) -> dict[str, Any]:
    return _settings("PostToolBatch", {"command": command})


def call_in(question: Entry) -> Call:
    given = with_texts(field(question, dict, "tool_input"), mend)
    return Call(field(question, str, "tool_name"), given)


def subagent_in(question: Entry) -> str | None:
    agent_id = field(question, str, "agent_id")
    return (field(question, str, "agent_type") or agent_id) if agent_id else None


def permission(allow: bool, reason: str = "") -> str:
    decision = {"behavior": "allow"} if allow else {"behavior": "deny", "message": reason}
    return _answer("PermissionRequest", decision=decision)


def context(text: str) -> str:
    return _answer("PostToolBatch", additionalContext=text)


def halt(reason: str) -> str:
    return json.dumps({"continue": False, "stopReason": reason})


def size_for_claude(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _settings(event: str, hook: dict[str, Any]) -> dict[str, Any]:
    return {"hooks": {event: [{"hooks": [{"type": "command", **hook}]}]}}


def _answer(event: str, **fields: object) -> str:
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, **fields}})
