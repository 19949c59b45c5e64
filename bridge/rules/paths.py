"""Paths as text."""

import os
import re
from collections.abc import Iterator
from typing import Any


def upward(folder: str) -> Iterator[str]:
    """The folder, and each one above it."""
    yield folder
    while os.path.dirname(folder) != folder:
        folder = os.path.dirname(folder)
        yield folder


def is_within(path: str, folder: str) -> bool:
    return os.path.commonpath([path, folder]) == folder


def as_glob(path: str) -> str:
    """The pattern that matches this path alone."""
    return re.sub(r"([*?\[\]\\])", r"\\\1", path)


def rebased(value: Any, old: str, new: str) -> Any:
    """`value` with each path under `old` put under `new`, in a rule such as `Edit(//x)` too."""
    if isinstance(value, dict):
        return {key: rebased(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [rebased(item, old, new) for item in value]
    if not isinstance(value, str):
        return value
    if f"(/{as_glob(old)}" in value:
        old, new = as_glob(old), as_glob(new)
    return re.sub(rf"(?<![\w.-]){re.escape(old)}(?=$|[/\"',:)])", lambda _: new, value)
