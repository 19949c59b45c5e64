"""Another process holds the write lock, and doesn't let go."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from bridge import Bridge, StorageError
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.rows import Batch
from tests.support.batches import as_report, step, verdicts
from tests.support.workspace import kill, until

pytestmark = pytest.mark.commands_in_process
HOLD = """
import sqlite3, sys
ledger = sqlite3.connect(sys.argv[1], timeout=90)
ledger.execute("BEGIN IMMEDIATE")
input("held\\n")
"""


@contextmanager
def held(bridge):
    command = [sys.executable, "-uc", HOLD, bridge.state / "ledger.db"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        try:
            yield holder.pid
        finally:
            holder.kill()


def test_readers_answer(bridge):
    """One that waited for the lock would fail as `ledger_busy`."""
    bridge.fake("hang()")
    for name in ("critic", "orphan"):
        bridge.run("spawn", name, "review")
    until(lambda: len(bridge.fake_calls()) == 2)
    orphan = bridge.status("orphan")
    with held(bridge):
        kill(orphan["runner_pid"], orphan["claude_pid"])
        assert bridge.status("critic")["state"] == "running"
        assert bridge.json("why", "critic")["processes"]
        assert "launched" in bridge.run("logs", "critic").stdout
        assert bridge.wait("critic", "--wait-for", "0.2", code=3)[0]["verdict"]
        assert bridge.json("usage")["cost_usd"] == 0
        assert "is sound" in bridge.run("doctor", code=None).stdout
    assert bridge.status("orphan")["state"] == "idle"


def test_an_answer_is_printed_at_once_and_its_delivery_is_recorded_later(bridge):
    bridge.fake(f"result({as_report(verdicts('a'))!r})")
    bridge.write("plan.json", {"steps": [step("a", "T1")]})
    bridge.run("batch", "open", "-f", "plan.json")
    bridge.run("spawn", "critic", "review", "--role", "critic", "--steps", "a")
    until((bridge.root / "reports/bridge/critic-1.json").exists)
    bridge.rest()
    with held(bridge):
        waiter = bridge.start("wait")
        assert waiter.stdout.readline().startswith("I read")
        assert bridge.json("batch", "next")["due"][0]["role"] == "executor"
    assert "due: executor" in waiter.communicate()[1]
    assert bridge.wait() == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who holds a lock")
def test_a_writer_that_gives_up_names_the_holder(project, monkeypatch):
    project.ask("critic", "one")
    monkeypatch.setattr("bridge.store.database.PATIENCE_S", 0.05)
    with held(project) as pid, pytest.raises(StorageError, match=f"locked by pid {pid}$"):
        Bridge(project.root, env=project.env).resume("critic", "two")


def test_only_an_open_transaction_changes_the_ledger(tmp_path):
    with Ledger(Project(str(tmp_path))) as ledger:
        assert not hasattr(ledger, "insert")
        with ledger.write() as tx:
            batch = tx.insert(Batch("high"))
        with pytest.raises(AssertionError, match="over"):
            tx.update(batch, closed_at=1.0)
