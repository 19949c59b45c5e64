"""Decides which paths of the main checkout a worktree's worker may not write."""

import os
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple

from bridge.model.tool_calls import Call, written_file


class MainCheckout(NamedTuple):
    top: str
    worktree: str
    granted: Sequence[str]
    """Patterns for `fnmatch`. The files and folders that they match stay open to the worker."""

    def forbids_call(self, call: Call, cwd: str) -> bool:
        path = written_file(call)
        if path is None or "\0" in path:
            return False
        return self.forbids(os.path.join(cwd, os.path.expanduser(path)))

    def forbids(self, path: str) -> bool:
        """True if the absolute path leads into the checkout, and was not granted."""
        real = PurePath(os.path.realpath(path))
        places = [str(place) for place in (real, *real.parents)]
        if not _includes(places, self.top) or _includes(places, self.worktree):
            return False
        return not any(fnmatchcase(place, pattern) for place in places for pattern in self.granted)


def _includes(places: Sequence[str], folder: str) -> bool:
    """Compare the folders themselves, since a name may be spelled in another letter case."""
    return os.path.exists(folder) and any(
        os.path.exists(place) and os.path.samefile(place, folder) for place in places
    )
