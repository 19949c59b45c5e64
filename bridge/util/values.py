"""Converts typed values to plain JSON data, and back."""

import functools
import json
from collections.abc import Callable
from enum import EnumType
from types import UnionType
from typing import Annotated, Any, TypeGuard, Union, get_args, get_origin

MAX_DEPTH = 50


def plain(value: Any) -> Any:
    """Return `value` with each named tuple and dataclass in it turned into a dict."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "__dataclass_fields__"):
        value = vars(value)
    if isinstance(value, dict):
        return {name: plain(field) for name, field in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def as_json_data(value: object) -> Any:
    """Return a value as a reader of its JSON gets it, with plain strings for enums."""
    return json.loads(json.dumps(plain(value)))


@functools.cache
def reader_of(kind: Any) -> Callable[[Any], Any]:
    """Return the inverse of `plain` for values of a type.

    The reader raises ValueError for a key that the type lacks, since dropping the key could drop a
    restriction. A key that is absent gets its field's default.
    """
    kind = _bare(kind)
    origin = get_origin(kind)
    if origin in (list, tuple):
        read_item = reader_of(get_args(kind)[0])
        return _unless_none(lambda items: origin(map(read_item, items)))
    if (types := field_types(kind)) is not None:
        readers = {name: reader_of(field) for name, field in types.items()}
        return _unless_none(functools.partial(_record, kind, readers))
    if kind is bool or isinstance(kind, EnumType):
        return _unless_none(kind)
    return unchanged


def field_types(kind: Any) -> dict[str, Any] | None:
    """Return the type of each field of a named tuple or dataclass, or None for another type."""
    if hasattr(kind, "__dataclass_fields__"):
        import dataclasses

        return {field.name: field.type for field in dataclasses.fields(kind)}
    return kind.__annotations__ if hasattr(kind, "_fields") else None


def unchanged(value: Any) -> Any:
    return value


def is_compound(kind: Any) -> bool:
    kind = _bare(kind)
    return hasattr(kind, "_fields") or get_origin(kind) in (list, tuple, dict)


def _record(kind: Any, readers: dict[str, Any], fields: dict[str, Any]) -> Any:
    if unknown := [name for name in fields if name not in readers]:
        raise ValueError(f"unknown key {unknown[0]!r} in {kind.__name__}")
    return kind(**{name: readers[name](fields[name]) for name in fields})


def _bare(kind: Any) -> Any:
    """Return `X` for `X | None` and for `Annotated[X, ...]`."""
    while get_origin(kind) in (Annotated, Union, UnionType):
        kind = get_args(kind)[0]
    return kind


def _unless_none(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else read(value)


def is_too_deep(value: object) -> bool:
    """True if the value is nested too deeply to be stored and printed safely as JSON."""
    level = [value]
    for _ in range(MAX_DEPTH):
        inner = [one.values() if isinstance(one, dict) else one for one in level if _nests(one)]
        level = [item for items in inner for item in items]
        if not level:
            return False
    return True


def _nests(value: object) -> TypeGuard[dict[Any, Any] | list[Any]]:
    return isinstance(value, dict | list)


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Return plain JSON data with `change` applied to each string in it, keys included."""
    if isinstance(value, dict):
        return {change(key): with_texts(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(with_texts(item, change) for item in value)
    return change(value) if isinstance(value, str) else value
