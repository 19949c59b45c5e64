"""Reads a profile's `--mcp-config`, and keeps an inline one off the command line."""

import json
import os
from collections.abc import Sequence
from typing import Any

from bridge.claude.config.read_file import read_object
from bridge.claude.launch.flags import by_name, without_flags
from bridge.claude.transcript.entries import field
from bridge.model.profile import Profile
from bridge.util.atomic_write import write_whole

_FLAG = "--mcp-config"


def servers(profile: Profile) -> dict[str, Any]:
    """Return the definition of each server that the caller has named, by its name."""
    found: dict[str, Any] = {}
    for value in by_name(profile.flags).get(_FLAG, [])[1:]:
        try:
            config = json.loads(value)
        except (ValueError, RecursionError):
            config = read_object(os.path.join(profile.cwd, value))
        found |= field(config, dict, "mcpServers")
    return found


def in_files(flags: Sequence[str], folder: str) -> list[str]:
    """Write each inline config to a private file in `folder`, and return flags that name those.

    A config may hold a token, and every user of a machine can read a command line.
    """
    values = by_name(flags).get(_FLAG, [])[1:]
    if not any(map(_is_inline, values)):
        return list(flags)
    for number, value in enumerate(values):
        if _is_inline(value):
            values[number] = os.path.join(folder, f"mcp-{number + 1}.json")
            write_whole(values[number], value.encode(), durable=False)
    return [*without_flags(flags, [_FLAG]), _FLAG, *values]


def failure(server: str) -> str:
    return f"the MCP server `{server}` of --mcp-config does not start, or needs a login"


def _is_inline(value: str) -> bool:
    return value.lstrip().startswith("{")
