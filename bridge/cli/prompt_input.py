"""Reads a prompt from the argument, files and standard input, and refuses to lose a part of it."""

import fcntl
import os
import select
import sys
import termios
from collections.abc import Sequence
from contextlib import suppress

import click

from bridge.api.turns.request import check_prompt_size
from bridge.cli.context import current
from bridge.model.codes import ErrorCode
from bridge.model.endings import TurnError
from bridge.model.errors import InvalidInput
from bridge.store.files import MAX_INPUT_BYTES, input_text, read_input
from bridge.util.bounded_read import read_stream

_SILENCE_S = 3.0
_STDIN_PATHS = ("/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")


def read_prompt(argument: str | None, files: Sequence[str]) -> str:
    """Join the argument and the files into a prompt. With neither, read standard input."""
    if argument is None and not files:
        _await_input()
        files = ["-"]
    current().ignores_stdin = "-" not in files and not _names_standard_input()
    if current().ignores_stdin:
        refuse_unread_input(ErrorCode.BAD_PROMPT, "add `-f -` to put it after the prompt")
    parts = [] if argument is None else [argument]
    for file in files:
        if file == "-":
            text = _standard_input()
        else:
            path = os.path.join(current().cwd or "", file)
            text = read_input(path, "the prompt file", ErrorCode.BAD_PROMPT)
        parts.append(text)
        check_prompt_size(sum(map(len, parts)))  # before the next file is read
        if not text.strip():
            name = "standard input" if file == "-" else file
            hint = "check the command that should have written it, or give the prompt another way"
            raise InvalidInput(ErrorCode.BAD_PROMPT, f"the prompt from {name} is empty", hint)
    return "\n\n".join(parts)


def refuse_unread_input(code: ErrorCode, how_to_give: str) -> None:
    """Refuse a call whose standard input has data that no option reads."""
    if not _names_standard_input() and _has_unread_input():
        hint = f"{how_to_give}, or add `</dev/null` to leave it unread"
        raise InvalidInput(code, "standard input has data that would not be read", hint)


def late_input() -> TurnError | None:
    """Return an error if input came after the turn was accepted.

    Waiting for input before accepting the turn would delay every call.
    """
    if not (current().ignores_stdin and _has_unread_input()):
        return None
    return TurnError(
        ErrorCode.STDIN_IGNORED,
        "data came on standard input too late, so the worker got only the rest of the prompt",
        "ask again with `-f -`, which waits for the data",
    )


def _names_standard_input() -> bool:
    """True if an option reads standard input as a file, as `--schema /dev/stdin` does."""
    given = click.get_current_context().params.values()
    words = (word for one in given for word in (one if isinstance(one, list | tuple) else [one]))
    return any(isinstance(word, str) and word.rpartition("=")[2] in _STDIN_PATHS for word in words)


def _has_unread_input() -> bool:
    """True if bytes wait on standard input. They stay there, as a `while read` loop needs them."""
    if sys.stdin is None or sys.stdin.isatty():
        return False
    waiting = bytearray(4)  # the ioctl writes the number of bytes here
    with suppress(OSError):
        fcntl.ioctl(sys.stdin, termios.FIONREAD, waiting)
    return any(waiting)


def _await_input() -> None:
    hint = "give the prompt as an argument, with -f FILE, or on standard input"
    if sys.stdin is None or sys.stdin.isatty():
        raise InvalidInput(ErrorCode.BAD_PROMPT, "no prompt was given", hint)
    if not sys.stdin.seekable() and not select.select([sys.stdin], [], [], _SILENCE_S)[0]:
        message = "no prompt was given, and standard input was silent for 3s"
        raise InvalidInput(ErrorCode.BAD_PROMPT, message, f"{hint}; `-f -` waits for it")


def _standard_input() -> str:
    def read() -> bytes:
        return read_stream(sys.stdin.buffer, MAX_INPUT_BYTES) if sys.stdin else b""

    return input_text(read, "the prompt on standard input", ErrorCode.BAD_PROMPT)
