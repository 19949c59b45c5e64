"""The table that `history` prints on a terminal."""

from rich.table import Table

from bridge.cli.render.history_text import Row
from bridge.cli.render.terminal import beside, cell, console, lines_of, text
from bridge.model.states import TurnState

_STYLES = {TurnState.FAILED: "red", TurnState.STOPPED: "yellow", TurnState.RUNNING: "green"}


def print_history(rows: list[Row]) -> None:
    """Print each row on one line, with its notes below. The prompt is cut to fit the screen."""
    screen, table = console(), Table.grid(padding=(0, 2, 0, 0))
    for _ in rows[0].cells[:-1]:
        table.add_column(no_wrap=True, max_width=screen.width // 2)
    table.add_column()
    for row in rows:
        when, who, state, *rest = row.cells
        colour = _STYLES.get(row.state, "")
        table.add_row(cell(when, "dim"), cell(who, "bold"), cell(state, colour), *map(cell, rest))
    for row, line in zip(rows, lines_of(table, screen.width), strict=True):
        screen.print(line)
        for note in row.notes:
            screen.print(beside(text("  └", "dim"), text(note), 1))
