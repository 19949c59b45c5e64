"""The errors of the git layer. Each message is a sentence for the user."""

import os
from collections.abc import Iterable

_NAMED = 10


def printable(path: str) -> str:
    """Spell the bytes of a path that are not UTF-8 as escapes, because JSON can't carry them."""
    return os.fsencode(path).decode(errors="backslashreplace")


def listed(paths: Iterable[str]) -> str:
    """Name the first few paths, and count the rest."""
    names = sorted(map(printable, paths))
    rest = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return f"{', '.join(names[:_NAMED])}{rest}"


class GitError(Exception):
    """The base of all errors here. It is raised directly when a git command fails."""


class GitUnusable(GitError):
    """Git is missing or too old."""


class NoRepository(GitError):
    """The folder is in no git repository."""


class TooSlow(GitError):
    """Git, or the wait for the lock, ran past the time limit."""


class TooLarge(GitError):
    """The untracked files are too large for a snapshot."""


class Gone(GitError):
    """A snapshot or a worktree is no longer there."""


class Refused(GitError):
    """The command changed nothing, because of the files in `paths`."""

    reason = ""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = sorted({printable(path) for path in paths})
        super().__init__(f"{self.reason} {listed(self.paths)}")


class InTheWay(Refused):
    reason = "other edits are in the way in"


class Conflict(Refused):
    reason = "the worktree and the project conflict in"


class Unresolved(Conflict):
    reason = "conflict markers remain in"


class NotCheckedOut(Refused):
    reason = "it deletes what your sparse checkout leaves out:"


class SubmoduleNotCheckedOut(Refused):
    reason = "its check needs another commit of a submodule that you have not checked out:"


class Unmerged(Refused):
    reason = "the worktree has unmerged work in"


class IgnoredFolder(Refused):
    reason = "it would replace your ignored folder"


class Incomplete(Refused):
    reason = "git has no record of the content of"


class Untestable(Incomplete):
    reason = "the merged result can't be tested, since it would lack the worktree's changes in"


class MissingFromLfs(Refused):
    reason = "your Git LFS store lacks the content of"


class UnknownAuthor(Refused):
    reason = "someone other than the turn may have written"


class OtherBranch(GitError):
    """The project is not on the branch that the worktree's work is based on."""


class ChangedMeanwhile(GitError):
    """The project or the worktree is no longer as it was when the merged result was tested."""


class NoMerge(GitError):
    """The handle has no merge that could be taken back."""
