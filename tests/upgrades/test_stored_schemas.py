"""A schema that an earlier release stored equals the same schema when it is given again."""

import json
import sqlite3
from contextlib import closing

from bridge.model import parsing
from bridge.store.migrations.format_3 import schema_text


def test_an_escaped_schema_is_rewritten():
    schema = {"title": "語"}
    profiles = [{"schema": json.dumps(schema, separators=(",", ":"))}, {"schema": None}, {}]
    with closing(sqlite3.connect(":memory:")) as ledger:
        ledger.execute("CREATE TABLE handles (id, profile)")
        ledger.executemany(
            "INSERT INTO handles VALUES (?, ?)", enumerate(map(json.dumps, profiles))
        )
        schema_text.apply(ledger)
        stored = [json.loads(text) for (text,) in ledger.execute("SELECT profile FROM handles")]
    assert stored == [{"schema": parsing.schema(schema)}, *profiles[1:]]
