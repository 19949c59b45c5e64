"""A project that a release wrote opens whole, and its work goes on."""

import sqlite3
from contextlib import closing

import pytest

from bridge.store import migrations, rows
from bridge.store.ledger import Ledger
from bridge.store.migrations import migrate
from bridge.store.project import Project
from bridge.testing import Reply
from tests.upgrades.samples import RELEASES, unpack

pytestmark = pytest.mark.commands_in_process
each_release = pytest.mark.parametrize("ledger_format", RELEASES)


def within(earlier, later):
    """Return `later` without the keys that `earlier` lacks."""
    if isinstance(earlier, dict):
        return {key: within(value, later[key]) for key, value in earlier.items()}
    if isinstance(earlier, list):
        return [within(*pair) for pair in zip(earlier, later, strict=True)]
    return later


@each_release
def test_the_released_steps_still_build_what_the_release_built(project, ledger_format, monkeypatch):
    unpack(ledger_format, project)
    monkeypatch.setattr(migrations, "STEPS", migrations.STEPS[:ledger_format])
    schema = "SELECT sql FROM sqlite_master WHERE sql NOT NULL ORDER BY name"
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        migrate(connection)
        built = connection.execute(schema).fetchall()
    assert [sql.split() for (sql,) in built] == [sql.split() for (sql,) in project.sql(schema)]


@each_release
def test_every_stored_row_is_kept_and_can_be_read(project, ledger_format):
    unpack(ledger_format, project)
    assert project.sql("PRAGMA user_version") == [(ledger_format,)]
    tables = [name for (name,) in project.sql("SELECT name FROM sqlite_master WHERE type='table'")]
    before = {table: len(project.sql(f"SELECT id FROM {table}")) for table in tables}
    with Ledger(Project(str(project.root))) as ledger:
        after = {table: len(ledger.select(row, "")) for row, table in rows.TABLES.items()}
    assert within(before, after) == before


@each_release
def test_commands_show_what_the_release_showed(project, ledger_format):
    for command, printed in unpack(ledger_format, project):
        assert within(printed, project.json(*command, code=None)) == printed, command


@each_release
def test_a_batch_goes_on(project, ledger_format):
    unpack(ledger_format, project)
    project.run("batch", "record", "executor", "--steps", "a")
    assert project.json("batch", "close")["receipt"]["steps_completed"] == ["a"]


@each_release
def test_turns_go_on_in_their_sessions_and_with_their_restrictions(bridge, api, ledger_format):
    unpack(ledger_format, bridge)
    assert [turn["result"] for turn in bridge.wait("busy#1", "busy#2")] == ["ahead", "ok"]
    (request,) = api.requests
    assert (request.history.count("<queued>"), "ahead" in request.history) == (1, True)

    third = bridge.ask("critic", "three")
    assert (third["turn"], third["generation"], third["resumes"]) == (3, 2, 1)
    request = api.requests[-1]
    assert "what I learned" in request.history
    assert (request.effort, "Write" in request.tools) == ("high", False)

    api.queue(Reply.bash("printenv SAMPLE_COLOUR"))
    bridge.run("set", "configured", "--allow", "Bash")
    bridge.ask("configured", "two")
    assert ("teal" in api.requests[-1].prompt, "Edit" in api.requests[-1].tools) == (True, False)

    assert bridge.ask("reader", "two")["warnings"] == []
    assert {"Read", "Bash", "Write"} & set(api.requests[-1].tools) == {"Read"}
    bridge.write(".claude/agents/reader.md", "no longer an agent")
    assert bridge.ask("reader", "three", code=1)["error"]["code"] == "agent_missing"


def test_forks_schemas_changes_and_worktrees_go_on(bridge, api):
    unpack(2, bridge)
    bridge.ask("fork", "three")
    assert not {"Bash", "Write"} & set(api.requests[-1].tools)
    api.queue(Reply(tool="StructuredOutput", tool_input={"count": 4}))
    assert bridge.ask("counter", "again")["data"] == {"count": 4}

    bridge.run("undo", "editor")
    assert (bridge.root / "notes.txt").read_text() == "one\n"
    api.queue(Reply.bash("echo more >> built.txt"))
    bridge.ask("builder", "two")
    bridge.run("merge", "builder", "--close")
    assert (bridge.root / "built.txt").read_text() == "built\nmore\n"
