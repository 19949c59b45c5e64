"""The rich console and text that every view on a terminal uses."""

from rich.console import Console
from rich.text import Text

from bridge.util.text import inert


def console(stderr: bool = False) -> Console:
    """Return a console with markup off, because the text often comes from a worker."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def text(words: str, style: str = "") -> Text:
    return Text(inert(words), style)


def cell(words: str, style: str = "") -> Text:
    """Return text for a table that stays on one line, and ends in an ellipsis if it is cut."""
    return Text(inert(words), style, no_wrap=True, overflow="ellipsis")
