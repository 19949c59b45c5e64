"""Remove `agent_flaws` from the profiles that format 1 stored. Nothing has read it since."""

import json
import sqlite3


def apply(connection: sqlite3.Connection) -> None:
    # SQLite's own JSON functions may reject a profile, since one can hold `Infinity`.
    for handle_id, text in connection.execute("SELECT id, profile FROM handles").fetchall():
        profile = json.loads(text)
        profile.pop("agent_flaws", None)
        connection.execute(
            "UPDATE handles SET profile = ? WHERE id = ?", (json.dumps(profile), handle_id)
        )
