"""The migration steps build the tables that the rows describe."""

import sqlite3
from contextlib import closing

import pytest

from bridge.store import migrations, rows


@pytest.mark.parametrize(("row", "table"), rows.TABLES.items(), ids=rows.TABLES.values())
def test_each_table_has_exactly_the_fields_of_its_row(row, table):
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        migrations.migrate(connection)
        columns = [name for _, name, *_ in connection.execute(f"PRAGMA table_info({table})")]
    assert sorted(columns) == sorted(row._fields)
