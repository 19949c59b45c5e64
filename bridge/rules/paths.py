"""Paths as text."""

import os
from collections.abc import Iterator


def upward(folder: str) -> Iterator[str]:
    """The folder, and each one above it."""
    yield folder
    while os.path.dirname(folder) != folder:
        folder = os.path.dirname(folder)
        yield folder
