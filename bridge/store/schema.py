"""The ledger's formats, as the steps that lead to each. The format is the number of steps run.

Tables and columns are declared in `rows.py` alone, and the missing ones are added before each step
but the first. A step holds the rest: indexes, triggers and changes of data. A released step is
never edited, so the first change of the rows after a release needs a new step, even an empty one.
"""

import sqlite3
from collections.abc import Iterator
from typing import Any

from bridge.store.columns import column, to_column
from bridge.store.rows import TABLES

MIGRATIONS = [
    """
    CREATE TABLE handles (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL, launch TEXT NOT NULL, settings TEXT NOT NULL,
        effort TEXT NOT NULL, batch_id INTEGER, one_turn INTEGER NOT NULL, usage TEXT NOT NULL,
        cost_usd REAL NOT NULL, unknown_costs INTEGER NOT NULL, runner_pid INTEGER,
        closed_at REAL, pruned INTEGER NOT NULL
    );
    CREATE INDEX handles_by_name ON handles (name);
    CREATE UNIQUE INDEX open_handles ON handles (name) WHERE closed_at IS NULL;

    CREATE TABLE generations (
        id INTEGER PRIMARY KEY, handle_id INTEGER NOT NULL, number INTEGER NOT NULL,
        effort TEXT NOT NULL, session_id TEXT NOT NULL, session_used INTEGER NOT NULL,
        warm INTEGER NOT NULL, meter TEXT NOT NULL, model TEXT, pinned_model TEXT,
        carried TEXT NOT NULL, read_to INTEGER NOT NULL, recycle_asked INTEGER NOT NULL,
        retired TEXT, digest_due INTEGER NOT NULL, digest TEXT, digest_source TEXT,
        digest_path TEXT, UNIQUE (handle_id, number)
    );
    CREATE INDEX due_digests ON generations (handle_id) WHERE digest_due;

    CREATE TABLE turns (
        id INTEGER PRIMARY KEY, handle_id INTEGER NOT NULL, number INTEGER NOT NULL,
        effort TEXT NOT NULL, timeout REAL NOT NULL, queued_at REAL NOT NULL, batch_id INTEGER,
        role TEXT, steps TEXT NOT NULL, state TEXT NOT NULL, generation INTEGER, session_id TEXT,
        launches INTEGER NOT NULL, attempts TEXT NOT NULL, not_before REAL NOT NULL,
        may_have_acted INTEGER NOT NULL, run_s REAL NOT NULL, effort_observed TEXT, error TEXT,
        warnings TEXT NOT NULL, usage TEXT NOT NULL, cost_usd REAL, meter TEXT NOT NULL,
        retired TEXT, behind INTEGER, report_path TEXT, delivered INTEGER NOT NULL,
        UNIQUE (handle_id, number)
    );
    CREATE INDEX unfinished_turns ON turns (handle_id, number) WHERE state IN ('queued', 'running');
    CREATE INDEX undelivered_turns ON turns (handle_id, number) WHERE NOT delivered;
    CREATE INDEX batch_turns ON turns (batch_id) WHERE batch_id IS NOT NULL;

    CREATE TABLE invocations (
        id INTEGER PRIMARY KEY, handle_id INTEGER NOT NULL, generation INTEGER NOT NULL,
        turn INTEGER, folder TEXT NOT NULL, session_id TEXT NOT NULL, resumed INTEGER NOT NULL,
        effort TEXT NOT NULL, marker TEXT NOT NULL, pid INTEGER NOT NULL, boot TEXT NOT NULL,
        born REAL NOT NULL, claude_home TEXT NOT NULL, transcript_from INTEGER NOT NULL,
        started_at REAL NOT NULL, deadline REAL NOT NULL, budget_usd REAL, cut TEXT, cut_at REAL,
        ended_at REAL, outcome TEXT, usage TEXT NOT NULL, cost_usd REAL
    );
    CREATE INDEX invocations_by_handle ON invocations (handle_id);
    CREATE UNIQUE INDEX one_process_a_handle ON invocations (handle_id) WHERE ended_at IS NULL;

    CREATE TABLE events (
        id INTEGER PRIMARY KEY, handle_id INTEGER NOT NULL, at REAL NOT NULL, kind TEXT NOT NULL,
        text TEXT NOT NULL
    );
    CREATE INDEX events_by_handle ON events (handle_id);

    CREATE TABLE batches (id INTEGER PRIMARY KEY, baseline TEXT NOT NULL, closed_at REAL);
    CREATE TABLE batch_events (
        id INTEGER PRIMARY KEY, batch_id INTEGER NOT NULL, data TEXT NOT NULL
    );
    CREATE INDEX events_by_batch ON batch_events (batch_id)
    """,
    # A runner reads the format only when it starts. The first trigger ends one that is about to
    # launch a later release's work, and the second completes the rows that it may still write.
    """
    CREATE TRIGGER outdated_runner BEFORE INSERT ON invocations
    WHEN NEW.format < (SELECT format FROM handles WHERE id = NEW.handle_id)
    BEGIN
        SELECT RAISE(ABORT, 'no damage: a newer phanes-bridge takes this handle over');
    END;
    CREATE TRIGGER outdated_digest AFTER INSERT ON invocations WHEN NEW.turn IS NULL
    BEGIN
        UPDATE invocations SET job = 'digest' WHERE id = NEW.id;
    END;
    UPDATE invocations SET job = 'digest' WHERE turn IS NULL;
    UPDATE events SET turn = CAST(substr(text, instr(text, '#') + 1) AS INTEGER)
    WHERE kind IN ('queued', 'launched', 'retrying', 'retried', 'done', 'failed', 'stopped')
    AND instr(text, '#');
    CREATE UNIQUE INDEX requests_by_handle ON requests (handle_id, number);
    CREATE INDEX requests_by_invocation ON requests (invocation_id);
    CREATE INDEX open_requests ON requests (handle_id) WHERE state = 'open';
    CREATE INDEX messages_by_turn ON messages (handle_id, turn);
    CREATE INDEX turns_behind ON turns (handle_id, behind, place, number) WHERE behind IS NOT NULL;
    CREATE INDEX unsent_events ON events (id) WHERE unsent;
    CREATE INDEX troubled_events ON events (id) WHERE trouble IS NOT NULL;
    CREATE INDEX invocations_by_end ON invocations (ended_at, cost_usd);
    CREATE INDEX turns_by_key ON turns ([key]) WHERE [key] IS NOT NULL;
    CREATE INDEX turns_by_ending ON turns (handle_id, ending_id, number);
    CREATE INDEX invocations_by_marker ON invocations (marker);
    CREATE INDEX invocations_by_birth ON invocations (boot, born)
    """,
]
FORMAT = len(MIGRATIONS)


def format_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(connection: sqlite3.Connection) -> None:
    """Bring the ledger to this release's format, wholly or not at all."""
    if format_of(connection) >= len(MIGRATIONS):
        return
    connection.execute("BEGIN IMMEDIATE")
    for number in range(format_of(connection), len(MIGRATIONS)):
        if number:
            for kind, table in TABLES.items():
                _add_columns(connection, kind, table)
        for statement in _statements(MIGRATIONS[number]):
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {number + 1}")
    connection.execute("COMMIT")


def _add_columns(connection: sqlite3.Connection, kind: Any, table: str) -> None:
    connection.execute(f"CREATE TABLE IF NOT EXISTS {table} (id INTEGER PRIMARY KEY)")
    present = {f"[{row[1]}]" for row in connection.execute(f"PRAGMA table_info({table})")}
    for field in kind._fields:
        if column(field) not in present:
            default = to_column(kind._field_defaults.get(field))
            (literal,) = connection.execute("SELECT quote(?)", [default]).fetchone()
            connection.execute(f"ALTER TABLE {table} ADD COLUMN {column(field)} DEFAULT {literal}")


def _statements(step: str) -> Iterator[str]:
    """A trigger holds semicolons of its own."""
    statement = ""
    for piece in step.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
