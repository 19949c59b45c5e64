"""Reads Claude Code's configuration files, any of which may be a pipe, huge or malformed."""

import errno
import json
import os
import stat
from typing import Any

from bridge.util.text import decode

_MAX_MIB = 16


def read_file(path: str) -> bytes:
    """Return a file's bytes. Raises OSError if reading could block or use too much memory."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file", path)
    if status.st_size > _MAX_MIB * 1024 * 1024:
        raise OSError(errno.EFBIG, f"it is over {_MAX_MIB} MiB", path)
    with open(path, "rb") as file:
        return file.read(status.st_size)


def read_object(path: str) -> dict[str, Any]:
    """Return the JSON object in a file, or an empty dict if the file is unreadable or invalid."""
    try:
        value = json.loads(decode(read_file(path)))
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
