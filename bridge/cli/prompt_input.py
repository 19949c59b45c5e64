"""Reading a prompt from the argument, files and standard input, and warning of unused input."""

import fcntl
import os
import select
import sys
import termios
from collections.abc import Sequence
from contextlib import suppress

from bridge.api.turns.request import check_prompt_size
from bridge.cli.context import current
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import InvalidInput
from bridge.store.files import MAX_INPUT_BYTES, input_text, read_input
from bridge.util.bounded_read import read_stream

_SILENCE_S = 3.0


def read_prompt(argument: str | None, files: Sequence[str]) -> str:
    """Join the argument and the files into a prompt. With neither, read standard input."""
    if argument is None and not files:
        _await_input()
        files = ["-"]
    current().ignores_stdin = "-" not in files and "/dev/stdin" not in files
    parts = [] if argument is None else [argument]
    for file in files:
        if file == "-":
            text = _standard_input()
        else:
            path = os.path.join(current().cwd or "", file)
            text = read_input(path, "the prompt file", ErrorCode.BAD_PROMPT)
        parts.append(text)
        check_prompt_size(sum(map(len, parts)))  # before the next file is read
        if not text.strip():  # the command before the pipe may have failed
            current().empty_inputs.append("standard input" if file == "-" else file)
    return "\n\n".join(parts)


def input_warnings() -> list[TurnWarning]:
    warnings = [
        TurnWarning(WarningCode.EMPTY_INPUT, f"{name} was empty, so the prompt went without it")
        for name in current().empty_inputs
    ]
    if current().ignores_stdin and has_unread_input():
        message = "standard input was not read; add `-f -` to put it after the prompt"
        warnings.append(TurnWarning(WarningCode.STDIN_IGNORED, message))
    return warnings


def has_unread_input() -> bool:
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
