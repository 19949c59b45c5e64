"""Format 3, which is not released yet. Its parts run in the order of this list.

To add a column, give its row in `rows.py` a field and add a line to `new_columns.py`. For any other
change, add a file with SQL text or a function of the connection, and list it here.
"""

import sqlite3
from collections.abc import Callable

from bridge.store.migrations.format_3 import (
    agent_flaws,
    handoffs,
    handover,
    history_indexes,
    new_columns,
    old_columns,
    permission_rules,
    processes,
    runs,
    worktree_setup,
)

PARTS: list[str | Callable[[sqlite3.Connection], None]] = [
    handover.SQL,
    processes.SQL,
    old_columns.SQL,
    new_columns.SQL,
    history_indexes.SQL,
    worktree_setup.SQL,
    handoffs.SQL,
    runs.SQL,
    processes.convert_descendants,
    agent_flaws.apply,
    permission_rules.apply,
]
