"""Hints, which tell a caller what to do next and which commands to run.

A command is stored as its arguments, so that it can be printed with each caller's own `--project`.
"""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

PROGRAM = "phanes-bridge"


class Hint(NamedTuple):
    """Advice for a caller, with the commands that it mentions."""

    words: str
    """The text, in which `{}` marks the place of each command."""
    commands: tuple[tuple[str, ...], ...] = ()

    def worded(self, project: str | None = None) -> str:
        """Return the text with its commands filled in. `project` is the caller's `--project`."""
        text, *rest = self.words.split("{}", len(self.commands))
        for args, following in zip(self.commands, rest, strict=True):
            text += f"`{spelled_out(args, project)}`{following}"
        return text


def advise(words: str, *commands: Sequence[str]) -> Hint:
    """Build a hint from a text and the arguments of one command for each `{}` in it."""
    return Hint(words, tuple(map(tuple, commands)))


def to_run(*args: str) -> Hint:
    """Build the hint to run one command."""
    return Hint("run {}", (args,))


def spelled_out(args: Sequence[str], project: str | None = None) -> str:
    """Return a bridge command as a line that can be pasted into a shell."""
    where = ["--project", project] if project else []
    return " ".join(map(_quoted, [PROGRAM, *where, *args]))


def _quoted(word: str) -> str:
    """Quote like `shlex.quote`, but leave `critic#3` bare: only a leading `#` starts a comment."""
    if re.fullmatch(r"[\w./,:-][\w./,:#-]*", word):
        return word
    return shlex.quote(word)
