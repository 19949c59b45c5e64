"""Escaping paths for glob patterns, and rewriting them when a folder moves."""

import re
from typing import Any

from bridge.util.values import with_texts


def as_glob(path: str) -> str:
    """Return the glob pattern that matches only this path."""
    return re.sub(r"([*?\[\]\\])", r"\\\1", path)


def rebased(value: Any, old: str, new: str) -> Any:
    """Move each path in `value` from under `old` to under `new`, also in permission rules."""

    def rebase(text: str) -> str:
        is_rule = f"(/{as_glob(old)}" in text
        before, after = (as_glob(old), as_glob(new)) if is_rule else (old, new)
        return re.sub(rf"(?<![\w.-]){re.escape(before)}(?=$|[/\"',:)])", lambda _: after, text)

    return with_texts(value, rebase)
