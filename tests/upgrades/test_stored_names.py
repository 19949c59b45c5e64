"""A stored name is never lost in silence, whether the code or the ledger changes."""

import json
from pathlib import Path

import pytest

from bridge import StorageError
from bridge.lifecycle.reports import turn_result
from bridge.model import events
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import TurnError, TurnWarning
from bridge.model.profile import Profile
from bridge.model.settings import Settings
from bridge.phanes.batch.journal import events_in
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.rows import BatchEvent, Event, Handle, Turn
from tests.upgrades.stored_names import stored_names


@pytest.fixture
def ledger(tmp_path):
    """A ledger with one handle, one failed turn and one event."""
    with Ledger(Project(str(tmp_path))) as ledger:
        with ledger.write() as tx:
            profile = Profile("claude", str(tmp_path), None, "high", 1000, 6, [], {})
            handle = tx.insert(Handle("critic", profile, Settings(), "high"))
            tx.insert(Turn(handle.id, 1, "high", 60, 0, state="failed"))
            tx.log(handle.id, events.Done(1.5), 1)
        yield ledger


def test_the_code_still_reads_every_name_that_has_been_stored():
    pinned = Path(__file__).with_name("stored_names.txt").read_text().split()
    lost = sorted(set(pinned) - set(stored_names()))
    assert not lost, "migrate the data stored under these, then edit stored_names.txt"


def test_no_two_events_share_a_kind():
    classes = {one for one in vars(events).values() if hasattr(one, "_fields")}
    assert set(events.KINDS.values()) == classes


@pytest.mark.parametrize(
    ("row", "table", "column"),
    [
        (Handle, "handles", "profile"),
        (Handle, "handles", "settings"),
        (Turn, "turns", "meter"),
        (Event, "events", "data"),
    ],
)
def test_an_unknown_key_is_an_error_that_names_it(ledger, row, table, column):
    ((text,),) = ledger.query(f"SELECT {column} FROM {table}")
    ledger.query(f"UPDATE {table} SET {column} = ?", json.dumps(json.loads(text) | {"novel": 1}))
    with pytest.raises(StorageError, match=f"{table} .* unknown key 'novel'"):
        ledger.select(row, "")


def test_an_unknown_kind_of_event_is_an_error_that_names_it(ledger):
    ledger.query("UPDATE events SET kind = 'novel'")
    with pytest.raises(StorageError, match="unknown kind of event 'novel'"):
        ledger.select(Event, "")


@pytest.mark.parametrize(
    "data", [{"kind": "novel"}, {"kind": "Closed", "summary": None, "novel": 1}]
)
def test_a_batch_event_with_an_unknown_kind_or_key_is_an_error_that_names_it(ledger, data):
    with pytest.raises(StorageError, match=r"batch_events .* unknown .*'novel'"):
        events_in(ledger.project, [BatchEvent(1, data)])


def test_a_turn_with_codes_that_have_since_been_deleted_opens(ledger):
    with ledger.write() as tx:
        error, warning = TurnError("bygone", "why", "hint"), TurnWarning("bygone", "what")
        tx.update(tx.turn(1, 1), error=error, warnings=(warning,))
    result = turn_result(ledger, ledger.turn(1, 1))
    assert (result.error.code, result.warnings[0].code) == ("bygone", "bygone")
    assert isinstance(result.error.code, ErrorCode)
    assert "bygone" not in list(WarningCode)


def test_a_batch_event_with_a_code_that_has_since_been_deleted_opens(ledger):
    data = {"kind": "Ended", "turn_id": 1, "warnings": [["bygone", "what"]]}
    (ended,) = events_in(ledger.project, [BatchEvent(1, data)])
    assert list(ended.warnings) == [("bygone", "what")]
