"""Reads Claude Code's configuration files, any of which may be a pipe, huge or malformed."""

import json
from typing import Any

from bridge.util.bounded_read import MIB, read_path
from bridge.util.text import decode

_MAX_BYTES = 16 * MIB


def read_file(path: str) -> bytes:
    """Return a file's bytes. Raises OSError if reading could block or use too much memory."""
    return read_path(path, _MAX_BYTES)


def read_object(path: str) -> dict[str, Any]:
    """Return the JSON object in a file, or an empty dict if the file is unreadable or invalid."""
    try:
        value = json.loads(decode(read_file(path)))
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
