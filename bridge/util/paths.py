"""Paths as text."""

import re
from typing import Any

from bridge.util.values import with_texts


def as_glob(path: str) -> str:
    """The pattern that matches this path alone."""
    return re.sub(r"([*?\[\]\\])", r"\\\1", path)


def rebased(value: Any, old: str, new: str) -> Any:
    """`value` with each path under `old` put under `new`, in a rule such as `Edit(//x)` too."""

    def rebase(text: str) -> str:
        is_rule = f"(/{as_glob(old)}" in text
        before, after = (as_glob(old), as_glob(new)) if is_rule else (old, new)
        return re.sub(rf"(?<![\w.-]){re.escape(before)}(?=$|[/\"',:)])", lambda _: after, text)

    return with_texts(value, rebase)
