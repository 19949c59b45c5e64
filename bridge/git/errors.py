"""What can go wrong. Each message is a sentence for the user."""

import os
from collections.abc import Iterable

_NAMED = 10


def printable(path: str) -> str:
    """Bytes that are not UTF-8 are spelled `\\xff`, since JSON can't carry them."""
    return os.fsencode(path).decode(errors="backslashreplace")


class GitError(Exception):
    """Raised as itself when git fails for a reason of its own."""


class GitUnusable(GitError):
    """Git is missing or too old."""


class NoRepository(GitError):
    pass


class TooSlow(GitError):
    pass


class TooLarge(GitError):
    pass


class Gone(GitError):
    """A snapshot or a worktree is no longer there."""


class Refused(GitError):
    """Nothing was changed, because of `paths`."""

    reason = ""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = sorted({printable(path) for path in paths})
        unnamed = len(self.paths) - _NAMED
        rest = f" and {unnamed} more" if unnamed > 0 else ""
        super().__init__(f"{self.reason} {', '.join(self.paths[:_NAMED])}{rest}")


class InTheWay(Refused):
    reason = "other edits are in the way in"


class Conflict(Refused):
    reason = "the worktree and the project conflict in"


class Unresolved(Conflict):
    reason = "conflict markers remain in"


class NotCheckedOut(Refused):
    reason = "it deletes what your sparse checkout leaves out:"


class Unmerged(Refused):
    reason = "the worktree has unmerged work in"
