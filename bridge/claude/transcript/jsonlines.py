"""Reads a file of JSON lines from either end, without loading the whole file."""

import json
from collections.abc import Iterator
from typing import Any

MAX_LINE_BYTES = 16 * 1024 * 1024
_BLOCK_BYTES = 256 * 1024


def parse(line: bytes) -> dict[str, Any]:
    """Return the object on a line, or an empty dict if the line is invalid."""
    try:
        value = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def forward(path: str, start: int, end: int | None = None) -> Iterator[tuple[bytes, int]]:
    """Yield each complete line from `start`, with the offset after it.

    An overlong line is yielded as empty.
    """
    try:
        with open(path, "rb") as file:
            offset, overlong = file.seek(start), False
            while (end is None or offset < end) and (line := file.readline(MAX_LINE_BYTES)):
                offset += len(line)
                if line.endswith(b"\n"):
                    yield b"" if overlong else line, offset
                overlong = not line.endswith(b"\n")
    except OSError:
        return


def backward(path: str, start: int, end: int) -> Iterator[bytes]:
    """Yield the lines between two offsets, last first. An overlong line is yielded as empty."""
    pieces: list[bytes] = []
    size = 0
    try:
        with open(path, "rb") as file:
            while end > start:
                at = file.seek(max(start, end - _BLOCK_BYTES))
                block, end = file.read(end - at), at
                rest, *lines = (b"\n" + block if at == start else block).split(b"\n")
                for line in reversed(lines):
                    if size > MAX_LINE_BYTES:
                        yield b""
                    elif line or size:
                        yield line + b"".join(reversed(pieces))
                    pieces, size = [], 0
                size += len(rest)
                if size <= MAX_LINE_BYTES:
                    pieces.append(rest)
    except OSError:
        return
