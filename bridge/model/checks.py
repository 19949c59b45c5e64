"""The values that describe a turn's check: its stage, its runs and a failure."""

from enum import StrEnum
from typing import NamedTuple

from bridge.model.codes import ErrorCode
from bridge.model.hints import Hint


class Stage(StrEnum):
    """What must run next for a turn. A turn with no check stays at `WORK`."""

    WORK = "work"
    CHECK = "check"
    REWORK = "rework"


class CheckRun(NamedTuple):
    """One ended run of the check's command, as it is stored."""

    command: str
    folder: str
    """The folder of its files, below the handle's folder."""
    exit_code: int | None
    """None unless the command exited by itself."""
    ending: str
    """The words that complete "the check ...", such as "exited 1"."""
    duration_s: float
    cut_short: bool = False
    """True if the run says nothing about the work, since it was stopped or lost its monitor."""
    tree: str | None = None
    """The git tree of the files that it tested, if that is known."""
    after: str | None = None
    """A snapshot of the files as they stayed after it."""
    killed: bool = False
    """True if another program ended the command with TERM or KILL."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def is_of_a_turn(self) -> bool:
        """True unless a merge or a landing ran the check. A turn's runs are in its own folder."""
        return "/" in self.folder


class CheckResult(NamedTuple):
    """One run of the check's command. The fields are the keys of its JSON."""

    passed: bool
    exit_code: int | None
    duration_s: float
    log_path: str


class Baseline(NamedTuple):
    """The files as they were when a handle got one `--protect` pattern."""

    pattern: str
    tree: str
    """The working tree, relative to the project."""
    files: str
    """A snapshot of the files and of the ignore rules."""
    supplied: str | None
    """A snapshot of what merges, the set-up or the check had supplied by then."""


class Failure(NamedTuple):
    """Why a worker's files did not pass."""

    code: ErrorCode
    message: str
    """What the caller is told if the turn gives up."""
    request: str | None = None
    """What the worker is sent as a rework. None if the worker is unlikely to be able to fix it."""
    changed_nothing: bool = False
    """True if the files are known to be the same as at the previous failure."""
    hint: Hint | None = None
