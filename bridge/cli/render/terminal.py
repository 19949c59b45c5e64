"""The rich console and text that every view on a terminal uses."""

from rich.console import Console
from rich.table import Table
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


def beside(left: Text, right: Text, gap: int) -> Table:
    """Put two texts side by side. `right` wraps in the room that `left` leaves."""
    grid = Table.grid(padding=(0, gap, 0, 0))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(left, right)
    return grid


def lines_of(table: Table, width: int) -> list[Text]:
    """Lay a table out, and return its lines, so that other lines can go between them."""
    screen = console()
    return [
        Text.assemble(*((part.text, part.style or "") for part in line), no_wrap=True)
        for line in screen.render_lines(table, screen.options.update_width(width), pad=False)
    ]
