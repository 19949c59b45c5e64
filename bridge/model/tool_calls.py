"""A worker's tool calls and approval requests, and how they are shown to whoever decides."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from bridge.model.hints import Hint, advise
from bridge.util.text import inert, one_line
from bridge.util.values import plain

SHOWN_CHARS = 1000
_OUTLINE_CHARS = 200
# The first word after any plain assignments. A command that starts in another way shows no program.
_PROGRAM = r"""\s*(?:\w+=[^\s"'`$\\(]*[ \t]+)*([\w./~+-]+)(?:\s|$)"""
_HOST = r"\w+://(?:[^/]*@)?([\w.-]+)"
_FILE_KEYS = {
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "NotebookEdit": "notebook_path",
    "Write": "file_path",
}
_ASIDE = ("description", "timeout")


class Call(NamedTuple):
    tool: str
    input: dict[str, Any]


class ToolRequest(NamedTuple):
    """A tool call that waits for a decision. The fields are the keys of its JSON."""

    id: int
    tool: str
    input: dict[str, Any]
    handle: str
    turn: int
    subagent: str | None = None

    @property
    def ref(self) -> str:
        return f"{self.handle}#{self.turn}"

    def question(self, width: int | None = SHOWN_CHARS) -> str:
        who = f"{self.ref}'s subagent" if self.subagent else self.ref
        return f"{who} asks to run {shown(Call(self.tool, self.input), width)} (request {self.id})"

    def is_shown_whole(self) -> bool:
        return self.question() == self.question(None)

    def hint(self, wait_options: Sequence[str] = ()) -> Hint:
        decide = [self.handle, str(self.id), "--wait", *wait_options]
        approve, deny = ["approve", *decide], ["deny", *decide, "--reason", "TEXT"]
        if self.is_shown_whole():
            return advise("run {}, or {}", approve, deny)
        whole = ["result", self.ref, "--json"]
        return advise("read the whole call with {}; then run {}, or {}", whole, approve, deny)

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


class Decision(NamedTuple):
    """A decision that an `on_request` callback may return instead of True or False."""

    allow: bool
    always: bool = False
    reason: str | None = None


def effective_input(call: Call) -> dict[str, Any]:
    """Return the part of a call's input that decides what it does.

    Only shell tools lose their `description` and `timeout`, since another tool may give those keys
    any meaning.
    """
    aside = _ASIDE if call.tool in ("Bash", "PowerShell", "Monitor") else ()
    return {key: value for key, value in call.input.items() if key not in aside}


def written_file(call: Call) -> str | None:
    """Return the path that a file tool would write, or None for any other tool."""
    path = call.input.get(_FILE_KEYS.get(call.tool, ""))
    return path if call.tool in _FILE_KEYS and isinstance(path, str) else None


def identity_of(call: Call) -> str:
    """Return a hash that is equal for calls that do the same thing."""
    import hashlib

    return hashlib.sha256(
        json.dumps([call.tool, effective_input(call)], sort_keys=True).encode()
    ).hexdigest()


def shown(call: Call, width: int | None = SHOWN_CHARS) -> str:
    """Format a call on one line, escaping any character that could hide or fake a part of it."""
    given = effective_input(call)
    command = given.get("command") if given.keys() == {"command"} else None
    if isinstance(command, str) and command.isprintable() and "`" not in command:
        text = f"`{command}`"
    else:
        text = json.dumps(given, ensure_ascii=False)
    if not (text + call.tool).isprintable():
        text = json.dumps(given)
    if width is not None and len(text) > width:
        text = f"{text[:width]}… [{len(text) - width:,} more characters not shown]"
    return f"{ascii(call.tool)[1:-1]} {text}"


def outline(call: Call) -> str:
    """Return a call's tool with its path, program or host, and nothing of its other input."""
    path, command, url = (call.input.get(key) for key in ("file_path", "command", "url"))
    subject = written_file(call) or path
    if isinstance(command, str):
        subject = (program := re.match(_PROGRAM, command)) and program[1]
    elif isinstance(url, str):
        subject = (host := re.match(_HOST, url)) and host[1]
    text = f"{call.tool} {subject}" if isinstance(subject, str) else call.tool
    return one_line(inert(text), _OUTLINE_CHARS)


def covered_s(spans: Iterable[tuple[float, float]]) -> float:
    """Return the seconds that the spans cover, counting overlaps once."""
    total, reached = 0.0, -math.inf  # a clock has no fixed zero
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0.0)
        reached = max(end, reached)
    return total
