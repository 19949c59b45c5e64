"""Writing to standard output and standard error, with terminal control codes escaped."""

import os
import re
import sys
from typing import TextIO

from bridge.model.errors import BridgeError
from bridge.util.json_output import json_line
from bridge.util.text import inert

_PIECE_CHARS = 1024 * 1024


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def line(text: str) -> None:
    _write(sys.stdout, f"{inert(text)}\n".encode())


def note(text: str) -> None:
    """Print one line on standard error."""
    _write(sys.stderr, inert(" ".join(text.splitlines())).encode() + b"\n")


def content(text: str) -> None:
    """Print a worker's text: unchanged to a pipe, and with control codes escaped to a terminal."""
    on_terminal = sys.stdout is not None and sys.stdout.isatty()
    for at in range(0, len(text), _PIECE_CHARS):
        piece = text[at : at + _PIECE_CHARS]
        _write(
            sys.stdout, (inert(piece) if on_terminal else piece).encode(errors="surrogateescape")
        )
    if text and not text.endswith("\n"):
        _write(sys.stdout, b"\n")


def json(value: object) -> None:
    for piece in json_line(value):
        # JSON may hold C1 control characters unescaped, and terminals obey some of them.
        _write(sys.stdout, re.sub(rb"\xc2([\x80-\x9f])", lambda c: b"\\u%04x" % c[1][0], piece))


def error(failure: BridgeError, as_json: bool, project: str | None) -> None:
    hint = failure.advice.worded(project)
    if as_json:
        json({"error": {"code": failure.code, "message": failure.message, "hint": hint}})
    else:
        note(f"error: {failure.message}")
        note(f"next: {hint}")


def passed_over(failure: BridgeError) -> None:
    """Warn that one of several projects can't be read."""
    note(f"warning ({failure.code}): {failure.message}")


def _write(stream: TextIO | None, encoded: bytes) -> None:
    """Write and flush at once, because a turn is marked as delivered after it is printed."""
    if stream is None:
        return
    data = memoryview(encoded)
    try:
        while data:  # an unbuffered stream may take only a part
            data = data[stream.buffer.write(data) or 0 :]
        stream.buffer.flush()
    except OSError as error:
        raise OSError(error.errno, error.strerror, stream.name) from None
