"""How a row's fields become columns and come back. Compound values are stored as JSON."""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any

from bridge.rules.values import is_compound, plain, reader_of

# A runner of an earlier release may be at work on the ledger, so a column keeps its first name.
_RELEASED_NAMES = {"profile": "launch", "resumable": "warm", "abort": "cut", "aborted_at": "cut_at"}


def column(field: str) -> str:
    return f"[{_RELEASED_NAMES.get(field, field)}]"


@functools.cache
def listed(fields: tuple[str, ...]) -> str:
    return ", ".join(map(column, fields))


def to_column(value: object) -> object:
    return json.dumps(plain(value)) if isinstance(value, tuple | list | dict) else value


def to_row(kind: Any, values: Sequence[object]) -> Any:
    return kind._make(read(value) for read, value in zip(_readers(kind), values, strict=True))


@functools.cache
def _readers(kind: type) -> list[Callable[[Any], object]]:
    return [_reader(field_type) for field_type in kind.__annotations__.values()]


@functools.cache
def _reader(field_type: Any) -> Callable[[Any], object]:
    read = reader_of(field_type)
    if is_compound(field_type):
        return lambda text: None if text is None else read(json.loads(text))
    return read
