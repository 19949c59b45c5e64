"""The disk is full, the folder is read-only or gone, the ledger is damaged, or files are huge."""

import os
import resource
import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from bridge.claude.transcript import jsonlines
from bridge.claude.transcript.last_step import read_last_step
from bridge.claude.transcript.token_usage import last_cost_state
from bridge.store import migrations
from bridge.system import detach
from bridge.system.detach import exec_detached
from tests.support.scripted_model import HANG
from tests.support.transcripts import count_usage
from tests.support.workspace import until

pytestmark = pytest.mark.commands_in_process
MB = 1024 * 1024


@pytest.fixture
def used(bridge):
    """A project with one turn behind it, and no runner left."""
    bridge.fake("result('first answer')")
    bridge.ask("critic", "one")
    until(lambda: not bridge.processes())
    return bridge


@pytest.fixture
def stored(project, model):
    """The same project, in process."""
    model.queue("first answer")
    project.ask("critic", "one")
    project.rest()
    return project


def files_of(bridge):
    return {path: path.read_bytes() for path in bridge.state.rglob("*") if path.is_file()}


def no_more_than(size):
    """Writes past this size fail, as on a full disk, and for root too."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("room", [0, 40_000])
def test_a_full_disk_refuses_the_turn_and_destroys_nothing(used, room):
    error = used.refusal("resume", "critic", "x" * 50_000, preexec_fn=no_more_than(room), code=1)
    assert error["code"] == "disk_full"
    assert used.json("result", "critic")["result"] == "first answer"
    assert used.ask("critic", "two")["turn"] == 2


def test_an_answer_that_a_full_disk_keeps_from_being_settled_is_settled_later(used):
    used.fake("result('x' * 900_000)")
    used.run("resume", "critic", "two", env=used.crash_at("before:invocation settled"))
    until(lambda: (used.home / "crashed").exists() and not used.processes())
    assert used.refusal("wait", preexec_fn=no_more_than(500_000), code=1)["code"] == "disk_full"
    assert len(used.wait()[0]["result"]) == 900_000
    assert len(used.fake_calls()) == 2


def test_a_read_only_folder_is_named(used):
    for path in [used.state, *used.state.rglob("*")]:
        path.chmod(0o500 if path.is_dir() else 0o400)
    before = files_of(used)
    program = used.program
    if os.geteuid() == 0:
        if not (setpriv := shutil.which("setpriv")):
            pytest.skip("root ignores permissions, and setpriv is not here to drop that power")
        used.program = [setpriv, "--bounding-set=-dac_override", *program]
    try:
        assert used.refusal("resume", "critic", "two", code=1)["code"] == "read_only"
        assert files_of(used) == before
    finally:
        used.program = program
        for path in [used.state, *used.state.rglob("*")]:
            path.chmod(0o700)


def test_a_report_that_cannot_be_published_costs_no_answer(stored, model):
    model.queue("second answer")
    shutil.rmtree(stored.root / "reports")
    stored.write("reports", "a file in the way")
    turn = stored.ask("critic", "two")
    assert (turn["result"], turn["report_path"]) == ("second answer", None)
    assert [warning["code"] for warning in turn["warnings"]] == ["report_unpublished"]


def test_a_folder_deleted_under_a_wait_is_named_and_its_worker_is_ended(used):
    used.fake("hang()")
    with used.start("ask", "critic", "two") as caller:
        until(lambda: len(used.fake_calls()) == 2)
        used.state.rename(used.home / "gone")
        shutil.rmtree(used.home / "gone")
        complaint = caller.communicate()[1]
    assert (caller.returncode, "deleted or moved" in complaint) == (1, True), complaint
    until(lambda: not used.processes())
    assert not used.state.exists()


def make_newer(path):
    with closing(sqlite3.connect(path)) as ledger:
        ledger.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("spoil", "code"),
    [
        (lambda path: path.write_bytes(b"not a database" * 500), "ledger_damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "ledger_damaged"),
        (lambda path: path.write_bytes(b""), "ledger_damaged"),
        (lambda path: path.unlink(), "ledger_damaged"),
        (make_newer, "ledger_newer"),
    ],
    ids=["garbage", "cut", "empty", "deleted", "newer"],
)
def test_a_ledger_that_cannot_be_trusted_is_left_as_it_is(stored, spoil, code):
    spoil(stored.state / "ledger.db")
    before = files_of(stored)
    for command in (["status"], ["spawn", "critic", "two"], ["wait"]):
        assert stored.refusal(*command, code=1)["code"] == code
    assert files_of(stored) == before


def test_a_migration_that_fails_leaves_the_ledger_as_it_was(stored, monkeypatch):
    steps = [*migrations.STEPS, ["DELETE FROM turns", "DELETE FROM no_such_table"]]
    with monkeypatch.context() as patch:
        patch.setattr("bridge.store.migrations.STEPS", steps)
        assert "no_such_table" in stored.refusal("status", code=1)["message"]
    assert stored.json("result", "critic")["result"] == "first answer"


def test_a_folder_deleted_between_two_looks_of_a_wait_is_named(project, model, monkeypatch):
    def delete_first(ledger, handle_id):
        shutil.rmtree(project.state)
        return True

    model.queue(HANG)
    project.run("spawn", "critic", "one")
    monkeypatch.setattr(project, "advance", lambda: False)
    monkeypatch.setattr("bridge.api.turns.wait.needs_runner", delete_first)
    monkeypatch.setattr(detach, "exec_detached", exec_detached)  # It fails to open its log.
    assert "deleted or moved" in project.run("wait", code=1).stderr


def test_a_result_of_50_mb_is_delivered_whole(bridge):
    bridge.fake("result('a line of an answer\\n' * 2_500_000)")
    assert bridge.run("ask", "critic", "review").stdout == "a line of an answer\n" * 2_500_000


@pytest.mark.long
def test_memory_does_not_grow_with_a_transcript_of_500_mb(tmp_path):
    path = tmp_path / "session.jsonl"
    answer = (
        b'{"type":"assistant","message":{"id":"m%d","usage":{"output_tokens":1},"content":"%s"}}\n'
    )
    with path.open("wb") as file:
        file.write(b'{"type":"cost-state","totalCostUSD":2.5}\n')
        file.seek(400 * MB)  # one line, far too long to read
        file.write(b"\n")
        file.writelines(answer % (n, b"x" * (MB // 4)) for n in range(400))
    size = path.stat().st_size
    tracemalloc.start()
    try:
        assert count_usage(str(path)).usage.output_tokens == 400
        assert last_cost_state(str(path), 0, size).cost_usd == 2.5
        assert read_last_step(str(path), 0, 0).activity == "waiting_on_background_task"
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        path.unlink()
    assert size > 500 * MB
    assert peak < 4 * jsonlines.MAX_LINE_BYTES
