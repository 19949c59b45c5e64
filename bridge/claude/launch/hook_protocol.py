"""The JSON that `claude` exchanges with the bridge's hooks: their settings, input and output."""

import json
import math
import shlex
from collections.abc import Iterable, Sequence
from typing import Any

from bridge.claude.transcript.entries import Entry, field
from bridge.model.tool_calls import Call
from bridge.util.text import replace_surrogates
from bridge.util.values import with_texts

MESSAGE_ROOM = 9000
"""The most text a hook can add, in UTF-16 units. `claude` replaces longer text with a preview."""
_LONGEST_TIMEOUT_S = 2_000_000  # A larger timeout would overflow claude's timer.
_SPARE_S = 60


def asking_settings(command: str, timeout_s: float) -> dict[str, Any]:
    """Return the settings that install the approval hook.

    The hook's timeout is longer than the bridge's own, so that the bridge denies first, with a
    reason.
    """
    limit = math.ceil(min(timeout_s + _SPARE_S, _LONGEST_TIMEOUT_S))
    return _settings("PermissionRequest", {"command": command, "timeout": limit})


def after_step_settings(command: str) -> dict[str, Any]:
    """Return the settings that install the hook that runs after each batch of tool calls."""
    return _settings("PostToolBatch", {"command": command})


def guarding_settings(tools: Iterable[str], command: str) -> dict[str, Any]:
    """Return the settings that install a hook before these tools. If it fails, it blocks them."""
    hook = {"type": "command", "command": f"{command} || exit 2"}
    return {"hooks": {"PreToolUse": [{"matcher": "|".join(tools), "hooks": [hook]}]}}


def opening_settings(
    for_session: Sequence[str], for_fork: Sequence[str], mark: str
) -> dict[str, Any]:
    """Return the settings that show these files to the model before its prompt.

    A skill with `context: fork` runs in a subagent, which gets the files that `fork_context` wrote.
    No subagent that the model starts gets them: its call first makes the file `mark`.
    """

    def group(matcher: str, commands: Iterable[str]) -> list[dict[str, Any]]:
        return [
            {"matcher": matcher, "hooks": [{"type": "command", "command": one} for one in commands]}
        ]

    mark = shlex.quote(mark)
    return {
        "hooks": {
            "SessionStart": group(
                "startup|resume|fork", (f"cat {shlex.quote(one)}" for one in for_session)
            ),
            "SubagentStart": group(
                "*", (f"test -e {mark} || cat {shlex.quote(one)}" for one in for_fork)
            ),
            "PreToolUse": group("Agent|Task|Skill|Workflow", [f"touch {mark}"]),
        }
    }


def fork_context(text: str) -> str:
    """Return the hook output that shows text to a subagent before its prompt."""
    return _answer("SubagentStart", additionalContext=text)


def call_in(question: Entry) -> Call:
    """Return the tool call that a permission request asks about."""
    given = with_texts(field(question, dict, "tool_input"), replace_surrogates)
    return Call(field(question, str, "tool_name"), given)


def subagent_in(question: Entry) -> str | None:
    """Return the subagent that triggered the hook, or None if the worker itself did."""
    agent_id = field(question, str, "agent_id")
    return (field(question, str, "agent_type") or agent_id) if agent_id else None


def permission(allow: bool, reason: str = "") -> str:
    """Return the hook output that allows or denies a tool call."""
    decision = {"behavior": "allow"} if allow else {"behavior": "deny", "message": reason}
    return _answer("PermissionRequest", decision=decision)


def context(text: str) -> str:
    """Return the hook output that shows text to the model before its next step."""
    return _answer("PostToolBatch", additionalContext=text)


def halt(reason: str) -> str:
    """Return the hook output that ends the turn."""
    return json.dumps({"continue": False, "stopReason": reason})


def size_for_claude(text: str) -> int:
    """Return the length of a text as `claude` counts it, in UTF-16 units."""
    return len(text.encode("utf-16-le")) // 2


def _settings(event: str, hook: dict[str, Any]) -> dict[str, Any]:
    return {"hooks": {event: [{"hooks": [{"type": "command", **hook}]}]}}


def _answer(event: str, **fields: object) -> str:
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, **fields}})
