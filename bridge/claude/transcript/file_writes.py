"""Reads from an invocation's transcripts which files its tools wrote, and what else it ran."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from bridge.claude.transcript import entries
from bridge.claude.transcript.entries import Entry, field
from bridge.claude.transcript.progress import ONLY_READING
from bridge.claude.transcript.token_usage import entries_in
from bridge.model.tool_calls import Call

_FILE_TOOLS = {
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "NotebookEdit": "notebook_path",
    "Write": "file_path",
}
_DISCARDING = re.compile(
    r"\bgit\b[^\n;&|]{0,200}?\s(checkout(?! -b )|restore|clean|reset|stash(?! list| show))\b"
)


class FileWrites(NamedTuple):
    written: dict[str, bool]
    """The absolute path of each file that a file tool wrote, and whether the tool created it."""
    ran_commands: bool
    """True if another tool ran, which may have written any file."""
    tidied: bool
    """True if a command looks like one with which git discards changes."""


def read_file_writes(
    transcript: str, start: int, launched_at: float, since: float, denied: Sequence[Call]
) -> FileWrites:
    """Read the transcript from `start`, and its subagents' too. `denied` calls never ran."""
    subagents = entries.subagent_transcripts(transcript, launched_at)
    threads = [(transcript, start, since), *((path, 0, launched_at) for path in subagents)]
    written: dict[str, bool] = {}
    paths: dict[str, str] = {}
    commands, tidied = 0, False
    for path, offset, own_since in threads:
        for entry in entries_in(path, offset, None, own_since):
            for call in entries.blocks(entry, "tool_use"):
                tool = field(call, str, "name")
                if tool in _FILE_TOOLS:
                    file = os.path.expanduser(field(call, str, "input", _FILE_TOOLS[tool]))
                    paths[field(call, str, "id")] = os.path.join(field(entry, str, "cwd"), file)
                commands += _is_command(tool)
                tidied |= bool(_DISCARDING.search(field(call, str, "input", "command")))
            for result in entries.blocks(entry, "tool_result"):
                target = paths.pop(field(result, str, "tool_use_id"), None)
                if target and not result.get("is_error"):
                    written.setdefault(target, _says_created(result))
    return FileWrites(written, commands > sum(_is_command(call.tool) for call in denied), tidied)


def _is_command(tool: str) -> bool:
    return tool not in _FILE_TOOLS and tool not in ONLY_READING


def _says_created(result: Entry) -> bool:
    return field(result, str, "content").startswith("File created")
