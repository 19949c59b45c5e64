"""The steps that bring a ledger from any released format to the current one.

A ledger's format is the number of steps that it has had. A step is a list of parts, and a part is
SQL text or a function of the connection. Parts use literal names only, never the classes of
`rows.py` or `model/`, because those classes change and a released step must not.
"""

import sqlite3
from collections.abc import Callable, Iterator, Sequence

from bridge.store.migrations import format_1, format_2, format_3

Part = str | Callable[[sqlite3.Connection], None]

STEPS: list[Sequence[Part]] = [[format_1.SQL], [format_2.SQL], format_3.PARTS]
FORMAT = len(STEPS)


def format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def is_current(connection: sqlite3.Connection) -> bool:
    return format_of(connection) >= len(STEPS)


def migrate(connection: sqlite3.Connection, prepare: Callable[[], None] = lambda: None) -> None:
    """Bring the ledger to the current format, in one transaction.

    `prepare` is called once the write lock is held, before anything is changed.
    """
    if is_current(connection):
        return
    connection.execute("BEGIN IMMEDIATE")
    prepare()
    for number in range(format_of(connection), len(STEPS)):
        for part in STEPS[number]:
            _apply(connection, part)
        connection.execute(f"PRAGMA user_version = {number + 1}")
    connection.execute("COMMIT")


def _apply(connection: sqlite3.Connection, part: Part) -> None:
    if isinstance(part, str):
        # `executescript` would commit the open transaction first.
        for statement in _statements(part):
            connection.execute(statement)
    else:
        part(connection)


def _statements(script: str) -> Iterator[str]:
    """Split a script into statements. A trigger is one statement, though it holds semicolons."""
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
