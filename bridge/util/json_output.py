"""Writing the JSON that the bridge prints and publishes, with orjson."""

from collections.abc import Iterator
from typing import Any

import orjson

from bridge.util.text import replace_surrogates
from bridge.util.values import plain

_PIECE_SIZE = 256 * 1024


def json_line(value: object) -> Iterator[bytes]:
    """Yield `value` as one line of JSON, in pieces. Named tuples become objects.

    An iterator among an object's fields becomes a list, and is written a row at a time. A short
    line comes as one piece, so an iterator that fails at once leaves nothing half written.
    """
    buffer = bytearray()
    for piece in _pieces(value):
        buffer += piece
        if len(buffer) >= _PIECE_SIZE:
            yield bytes(buffer)
            buffer.clear()
    yield bytes(buffer + b"\n")


def _pieces(value: Any) -> Iterator[bytes]:
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict) and any(map(_is_long, value.values())):
        for place, (key, item) in enumerate(value.items()):
            yield (b"," if place else b"{") + _dumps(key) + b":"
            yield from _pieces(item)
        yield b"}"
    elif isinstance(value, Iterator):
        yield b"["
        for place, row in enumerate(value):
            yield b"," if place else b""
            yield from _pieces(row)
        yield b"]"
    elif _is_long(value):
        # orjson reserves several times a string's size, and crashes if that much is not free.
        yield b'"'
        for start in range(0, len(value), _PIECE_SIZE):
            yield _dumps(value[start : start + _PIECE_SIZE])[1:-1]
        yield b'"'
    else:
        yield _dumps(value)


def _is_long(value: object) -> bool:
    return isinstance(value, Iterator) or (isinstance(value, str) and len(value) > _PIECE_SIZE)


def _dumps(value: object) -> bytes:
    try:
        return orjson.dumps(value, default=_fields)
    except orjson.JSONEncodeError:
        return orjson.dumps(_acceptable(plain(value)))


def _fields(named_tuple: Any) -> Any:
    return named_tuple._asdict()


def _acceptable(value: object) -> object:
    """Return plain data without what orjson rejects: lone surrogates, and integers over 64 bits.

    A worker's text loses its lone surrogates as it is read. Paths, patches and arguments must keep
    theirs until now, because those stand for the real bytes that are not UTF-8.
    """
    if isinstance(value, dict):
        return {replace_surrogates(str(key)): _acceptable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_acceptable(item) for item in value]
    if isinstance(value, str):
        return replace_surrogates(value)
    return orjson.Fragment(str(value)) if type(value) is int else value
