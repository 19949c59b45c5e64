"""A command's work grows no faster than the queue that it is about."""

import sys

import pytest

from bridge.store.ledger import Ledger
from bridge.store.project import Project

QUEUED, ROWS_FOR_EACH = 200, 30
COUNT_ROWS = """
import sys
from unittest import mock
from bridge.cli.dispatch import run_command
from bridge.store import columns

with mock.patch.object(columns, "to_row", wraps=columns.to_row) as to_row:
    code = run_command(sys.argv[1:])
print("rows read:", to_row.call_count)
sys.exit(code)
"""


@pytest.mark.parametrize(("command", "code"), [("wait --wait-for 0", 3), ("stop critic", 0)])
def test_a_few_rows_are_read_for_each_turn_of_a_long_queue(bridge, command, code):
    bridge.fake("hang()")
    bridge.run("spawn", "critic", "first")
    bridge.running("critic")
    bridge.run("resume", "critic", "next")
    with Ledger(Project(str(bridge.root))) as ledger, ledger.write() as tx:
        turn = tx.newest_turn(tx.named_handle("critic").id)
        for number in range(turn.number + 1, turn.number + QUEUED):
            tx.insert(turn._replace(number=number))

    bridge.program = [sys.executable, "-c", COUNT_ROWS]
    printed = bridge.run(*command.split(), code=code).stdout
    assert QUEUED <= int(printed.partition("rows read:")[2]) <= QUEUED * ROWS_FOR_EACH
