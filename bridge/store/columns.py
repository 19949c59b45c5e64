"""Converts a row's fields to column values and back. Compound values are stored as JSON."""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any

from bridge.model import events
from bridge.store.rows import Event
from bridge.util.values import is_compound, plain, reader_of, unchanged


def column(field: str) -> str:
    return f"[{field}]"


@functools.cache
def listed(fields: tuple[str, ...]) -> str:
    return ", ".join(map(column, fields))


def to_column(value: object) -> object:
    return json.dumps(plain(value)) if isinstance(value, tuple | list | dict) else value


def to_row(kind: Any, values: Sequence[object]) -> Any:
    fields = list(values)
    for place, read in _readers(kind):
        if fields[place] is not None:
            fields[place] = read(fields[place])
    row = kind._make(fields)
    if kind is Event and row.data is not None:
        events.from_stored(row.kind, row.data)  # Fail here, where the error can name the ledger.
    return row


@functools.cache
def _readers(kind: type) -> list[tuple[int, Callable[[Any], object]]]:
    """Return the position and the reader of each field that needs converting."""
    readers = enumerate(map(_reader, kind.__annotations__.values()))
    return [(place, read) for place, read in readers if read is not unchanged]


@functools.cache
def _reader(field_type: Any) -> Callable[[Any], object]:
    read = reader_of(field_type)
    return (lambda text: read(json.loads(text))) if is_compound(field_type) else read
