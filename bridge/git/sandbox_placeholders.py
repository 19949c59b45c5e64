"""Recognises the placeholder files of Claude Code's Bash sandbox.

On Linux the sandbox mounts an empty, read-only file over each missing path that it protects, such
as `.bashrc`. They stand there while a command runs, and stay if `claude` is killed. Any deny rule
adds a path, so they are known by their form and not by their names.
"""

import os
import stat
from contextlib import suppress

_MODE = stat.S_IFREG | 0o444


def is_placeholder(path: str) -> bool:
    with suppress(OSError):
        found = os.lstat(path)
        return found.st_mode == _MODE and not found.st_size
    return False
