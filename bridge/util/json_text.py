"""A value as JSON, in pieces, so that a huge answer or a long list is never held twice."""

import json
import math
from collections.abc import Iterator

from bridge.util.text import replace_surrogates

_PIECE_CHARS = 1024 * 1024
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def json_pieces(value: object) -> Iterator[str]:
    """As `plain` has it, and an iterator as a list."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "__dataclass_fields__"):
        value = vars(value)
    if isinstance(value, str):
        yield from _string_pieces(value)
    elif isinstance(value, dict):
        yield "{"
        for place, (key, item) in enumerate(value.items()):
            yield f"{',' if place else ''}{_encode(replace_surrogates(str(key)))}:"
            yield from json_pieces(item)
        yield "}"
    elif isinstance(value, list | tuple | Iterator):
        yield "["
        for place, item in enumerate(value):
            yield "," if place else ""
            yield from json_pieces(item)
        yield "]"
    else:
        yield "null" if isinstance(value, float) and not math.isfinite(value) else _encode(value)


def json_line(value: object) -> Iterator[str]:
    """The same on one line, in few pieces of a modest size."""
    held: list[str] = []
    size = 0
    for piece in json_pieces(value):
        held.append(piece)
        size += len(piece) + 50  # a short string takes more memory than its length
        if size > _PIECE_CHARS:
            yield "".join(held)
            held, size = [], 0
    yield "".join(held) + "\n"


def _string_pieces(text: str) -> Iterator[str]:
    yield '"'
    for at in range(0, len(text), _PIECE_CHARS):
        yield _encode(replace_surrogates(text[at : at + _PIECE_CHARS]))[1:-1]
    yield '"'
