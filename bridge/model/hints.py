"""What to do next: words, and the commands that they speak of.

A command is kept as its arguments, and is spelled out only for the caller who is to run it.
"""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

PROGRAM = "phanes-bridge"


class Hint(NamedTuple):
    words: str
    """`{}` marks the place of each command."""
    commands: tuple[tuple[str, ...], ...] = ()

    def worded(self, project: str | None = None) -> str:
        """`project` is the `--project` that the caller gave, if any."""
        text, *rest = self.words.split("{}", len(self.commands))
        for args, following in zip(self.commands, rest, strict=True):
            text += f"`{spelled_out(args, project)}`{following}"
        return text


def advise(words: str, *commands: Sequence[str]) -> Hint:
    return Hint(words, tuple(map(tuple, commands)))


def to_run(*args: str) -> Hint:
    return Hint("run {}", (args,))


def spelled_out(args: Sequence[str], project: str | None = None) -> str:
    where = ["--project", project] if project else []
    return " ".join(map(_quoted, [PROGRAM, *where, *args]))


def _quoted(word: str) -> str:
    """As `shlex.quote`, but `critic#3` stays bare: only a leading `#` opens a comment."""
    if re.fullmatch(r"[\w./,:-][\w./,:#-]*", word):
        return word
    return shlex.quote(word)
