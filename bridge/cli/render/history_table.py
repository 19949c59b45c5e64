"""The table that `history` prints on a terminal."""

from rich.table import Table

from bridge.cli.render.terminal import cell, console


def print_history(rows: list[list[str]]) -> None:
    """Print each row on one line. Its last cell, the prompt, is cut to fit the screen."""
    screen, table = console(), Table.grid(padding=(0, 2, 0, 0))
    for _ in rows[0][:-1]:
        table.add_column(no_wrap=True, max_width=screen.width // 2)
    table.add_column()
    for row in rows:
        table.add_row(*map(cell, row))
    screen.print(table)
