"""A command's work grows no faster than the queue that it is about."""

from unittest import mock

import pytest

from bridge.store import columns
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from tests.support.scripted_model import HANG

QUEUED, ROWS_FOR_EACH = 100, 30


@pytest.mark.parametrize(("command", "code"), [("wait --wait-for 0", 3), ("stop critic", 0)])
def test_a_few_rows_are_read_for_each_turn_of_a_long_queue(project, model, command, code):
    model.queue(HANG)
    project.run("spawn", "critic", "first")
    project.run("resume", "critic", "next")
    with Ledger(Project(str(project.root))) as ledger, ledger.write() as tx:
        turn = tx.newest_turn(tx.named_handle("critic").id)
        for number in range(turn.number + 1, turn.number + QUEUED):
            tx.insert(turn._replace(number=number))

    with mock.patch.object(columns, "to_row", wraps=columns.to_row) as to_row:
        project.run(*command.split(), code=code)
    assert QUEUED <= to_row.call_count <= QUEUED * ROWS_FOR_EACH
