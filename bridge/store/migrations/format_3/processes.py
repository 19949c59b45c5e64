"""Move the supervised process out of `invocations`, and count start times in seconds.

Earlier formats stored start times in clock ticks on Linux, which is where they have a boot id.
Linux shows programs 100 ticks a second, whatever the kernel's own rate is.
"""

import json
import sqlite3
from contextlib import suppress
from pathlib import Path

SQL = """
CREATE TABLE processes (
    id INTEGER PRIMARY KEY, handle_id INTEGER NOT NULL, kind TEXT NOT NULL, turn INTEGER,
    folder TEXT NOT NULL, marker TEXT NOT NULL, pid INTEGER NOT NULL, boot TEXT NOT NULL,
    born REAL NOT NULL, namespace TEXT NOT NULL, started_at REAL NOT NULL, clock_at REAL,
    allowed_s REAL NOT NULL, [abort] TEXT, aborted_at REAL, abort_cause TEXT NOT NULL,
    abort_left_to_runner INTEGER NOT NULL, ended_at REAL
);
INSERT INTO processes SELECT
    id, handle_id, 'claude', turn, folder, marker, pid, boot,
    CASE boot WHEN '' THEN born ELSE born / 100.0 END, namespace, started_at, clock_at,
    deadline - started_at, cut, cut_at, abort_cause, abort_left_to_runner, ended_at
FROM invocations;
CREATE UNIQUE INDEX running_processes ON processes (handle_id) WHERE ended_at IS NULL;
CREATE INDEX processes_by_marker ON processes (marker);
CREATE INDEX processes_by_birth ON processes (boot, born);

UPDATE handles
SET runner = json_set(runner, '$.started', json_extract(runner, '$.started') / 100.0)
WHERE json_extract(runner, '$.boot') != '';
"""


def convert_descendants(connection: sqlite3.Connection) -> None:
    """Convert the descendants that were seen under each running process.

    The result has a new file name, so this is safe to repeat after a rollback.
    """
    ledger = Path(connection.execute("PRAGMA database_list").fetchone()[2])
    running = connection.execute(
        "SELECT name || '-' || handles.id, folder FROM processes"
        " JOIN handles ON handles.id = handle_id WHERE ended_at IS NULL"
    )
    for handle, folder in running.fetchall():
        files = ledger.parent / "handles" / handle / folder
        with suppress(OSError, ValueError, TypeError):
            seen = json.loads((files / "seen.json").read_bytes())
            converted = [(pid, boot, born / 100 if boot else born) for pid, boot, born in seen]
            (files / "descendants.json").write_text(json.dumps(converted))
