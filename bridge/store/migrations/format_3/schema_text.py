"""Write stored schemas in UTF-8 without escapes, so that they equal the same schema given again."""

import json
import sqlite3

from bridge.util.text import is_encodable


def apply(connection: sqlite3.Connection) -> None:
    for handle_id, text in connection.execute("SELECT id, profile FROM handles").fetchall():
        profile = json.loads(text)
        if "\\u" not in (profile.get("schema") or ""):
            continue
        schema = json.dumps(
            json.loads(profile["schema"]), separators=(",", ":"), ensure_ascii=False
        )
        if is_encodable(schema):
            stored = json.dumps(profile | {"schema": schema})
            connection.execute("UPDATE handles SET profile = ? WHERE id = ?", (stored, handle_id))
