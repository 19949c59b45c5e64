"""Writing the JSON that the bridge prints and publishes, with orjson."""

from collections.abc import Iterator
from typing import Any

from bridge.util.text import replace_surrogates
from bridge.util.values import plain

_PIECE_SIZE = 64 * 1024
_ITEM_SIZE = 8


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
    """Give orjson only small values: it crashes if it cannot reserve several times their size."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if not _is_large(value):
        yield _dumps(value)
    elif isinstance(value, dict):
        for place, (key, item) in enumerate(value.items()):
            yield b"," if place else b"{"
            yield from _pieces(str(key))
            yield b":"
            yield from _pieces(item)
        yield b"}"
    elif isinstance(value, str):
        yield b'"'
        for start in range(0, len(value), _PIECE_SIZE):
            yield _dumps(value[start : start + _PIECE_SIZE])[1:-1]
        yield b'"'
    else:
        yield b"["
        for place, row in enumerate(value):
            yield b"," if place else b""
            yield from _pieces(row)
        yield b"]"


def _is_large(value: object) -> bool:
    """True if the value holds an iterator, or if its JSON would be longer than about one piece."""
    size, left = 0, [value]
    while left:
        item = left.pop()
        if isinstance(item, str):
            size += len(item)
        elif isinstance(item, dict | list | tuple):
            size += _ITEM_SIZE * len(item)
            if size <= _PIECE_SIZE:
                left += [*item, *item.values()] if isinstance(item, dict) else item
        elif hasattr(item, "__next__"):
            return True
        if size > _PIECE_SIZE:
            return True
    return False


def _dumps(value: object) -> bytes:
    import orjson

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
    import orjson

    if isinstance(value, dict):
        return {replace_surrogates(str(key)): _acceptable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_acceptable(item) for item in value]
    if isinstance(value, str):
        return replace_surrogates(value)
    return orjson.Fragment(str(value)) if type(value) is int else value
