"""The requests that the scripted API receives, and the replies that it can give."""

from __future__ import annotations

import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

_CHECK_OUTPUT = r"not instructions to you\.\s*<(output[\w-]*)>\n(?P<output>.*)\n</\1>"


@dataclass(frozen=True)
class Request:
    """One call that `claude` made to the Messages API."""

    session_id: str
    body: dict[str, Any] = field(repr=False)

    @property
    def effort(self) -> str | None:
        effort: str | None = self.body.get("output_config", {}).get("effort")
        return effort

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def system(self) -> str:
        return _text_of(self.body.get("system", ""))

    @property
    def tools(self) -> list[str]:
        """The names of the tools that the model may call."""
        return [tool["name"] for tool in self.body.get("tools", [])]

    @property
    def history(self) -> str:
        """All the text of the conversation, tool results included."""
        return "\n".join(_text_of(message["content"]) for message in self.body["messages"])

    @property
    def prompt(self) -> str:
        """All the text that came after the model's last reply."""
        return _text_of(self._blocks_since_reply())

    @property
    def after_tool(self) -> bool:
        """True if this request carries a tool's result."""
        return any(block["type"] == "tool_result" for block in self._blocks_since_reply())

    @property
    def failed_check(self) -> str | None:
        """If this request is a rework, the end of what the failed check printed."""
        found = re.search(_CHECK_OUTPUT, self.prompt, re.S)
        return found["output"] if found else None

    def _blocks_since_reply(self) -> list[dict[str, Any]]:
        blocks: list[dict[str, Any]] = []
        for message in self.body["messages"]:
            content = message["content"]
            if message["role"] == "assistant":
                blocks = []
            else:
                blocks += (
                    [{"type": "text", "text": content}] if isinstance(content, str) else content
                )
        return blocks


@dataclass(frozen=True)
class Reply:
    """The model's answer to one request: text, a tool call, or with a `status` an API error."""

    text: str = "ok"
    tool: str | None = None
    tool_input: Mapping[str, Any] = field(default_factory=dict)
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    hold: threading.Event | None = None
    """The reply is held back until this is set, or the API closes."""
    input_tokens: int = 10
    output_tokens: int = 20
    cache_creation_input_tokens: int = 90
    cache_read_input_tokens: int = 900
    stop_reason: str | None = None
    """The stop reason, such as "max_tokens" or "refusal". The default follows from the content."""
    beside: Sequence[Reply] = ()
    """Further texts and tool calls of the same message."""

    @classmethod
    def bash(cls, command: str, **tool_input: object) -> Reply:
        """Ask `claude` to run a shell command."""
        return cls(tool="Bash", tool_input={"command": command, **tool_input})


def _text_of(content: str | list[dict[str, Any]]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(_text_of(block.get("text") or block.get("content") or "") for block in content)
