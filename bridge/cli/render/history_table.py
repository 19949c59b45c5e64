"""The table that `history` prints on a terminal."""

from bridge.cli.render.history_text import Row
from bridge.cli.render.terminal import beside, cell, console, text
from bridge.model.states import TurnState

_STYLES = {TurnState.FAILED: "red", TurnState.STOPPED: "yellow", TurnState.RUNNING: "green"}


def print_history(rows: list[Row]) -> None:
    """Print each row on one line, with its notes below. A line is cut at its end, to fit."""
    screen = console()
    columns = zip(*(map(cell, row.cells[:-1]) for row in rows), strict=True)
    widths = [min(max(one.cell_len for one in column), screen.width // 2) for column in columns]
    for row in rows:
        when, who, state, *rest = row.cells
        colour = _STYLES.get(row.state, "")
        cells = [cell(when, "dim"), cell(who, "bold"), cell(state, colour), *map(cell, rest)]
        for one, width in zip(cells, widths, strict=False):
            one.truncate(width, pad=True)
        line = cell("  ").join(cells)
        line.truncate(screen.width)
        screen.print(line)
        for note in row.notes:
            screen.print(beside(text("  └", "dim"), text(note), 1))
