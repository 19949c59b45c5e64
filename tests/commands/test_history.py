"""`history` answers the morning's questions by itself."""

import sqlite3
from pathlib import Path

import pytest

from bridge.testing import Reply
from tests.support.scripted_model import Died, Printed

DENIAL = {"tool_name": "Bash", "tool_use_id": "t", "tool_input": {"command": "npm test"}}


def test_it_has_totals_failure_messages_denied_tools_and_the_whole_prompt(project, model):
    model.queue("ok", Reply("no such key", status=401), Printed(permission_denials=[DENIAL]))
    project.ask("a", "Review " * 100)
    project.ask("b", "go", code=1)
    project.ask("c", "go")
    shown = project.run("history").stdout
    assert "failed (auth): API Error: 401 no such key" in shown
    assert "denied: Bash `npm test`" in shown
    assert shown.endswith("3 turns, $0.02: 2 done, 1 failed (1 auth)\n1 with denied tools\n")
    found = project.json("history")
    assert Path(found["turns"][0]["prompt_path"]).read_text() == "Review " * 100
    assert found["turns"][2]["denied"] == [{"tool": "Bash", "input": {"command": "npm test"}}]
    assert (found["totals"]["cost_usd"], found["totals"]["errors"]) == (0.02, {"auth": 1})
    status = project.run("status").stdout
    assert ("401 no such key" in status, "1 tool call denied" in status) == (True, True)


def test_the_total_includes_the_digests(project):
    project.ask("a", "go", "--max-resumes", "0")
    project.rest()
    assert project.json("history")["totals"]["cost_usd"] == project.status("a")["cost_usd"] == 0.02


def test_a_secret_in_a_failure_is_masked(project, model):
    model.queue(Died("refused for hunter2hunter2"))
    project.ask("a", "go", code=1)
    for command in (["history"], ["history", "--json"], ["status"], ["status", "--json"]):
        shown = project.run(*command, env={"MY_TOKEN": "hunter2hunter2"}).stdout
        assert "refused for ***" in shown


def test_a_password_in_a_denied_call_is_masked(project, model):
    login = {"tool_name": "mcp__db__login", "tool_input": {"user": "me", "password": "hunter2"}}
    model.queue(Printed(permission_denials=[login]))
    project.ask("a", "go")
    assert '{"user": "me", "password": "***"}' in project.run("history").stdout


def test_since_takes_an_old_turn_that_ended_lately_and_no_other(project):
    for name in "abc":
        project.ask(name, "go")
    project.sql("UPDATE turns SET queued_at = 1000")
    project.sql("UPDATE turns SET ended_at = 1000 WHERE id = 2")
    assert [one["handle"] for one in project.json("history", "--since", "1h")["turns"]] == [
        "a",
        "c",
    ]


@pytest.mark.parametrize("command", [["status"], ["history", "--since", "1h"]])
def test_the_ledgers_work_does_not_grow_with_past_turns(project, monkeypatch, command):
    steps, connect = [], sqlite3.connect

    def counting(*args, **options):
        connection = connect(*args, **options)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    def steps_with_copies(first):
        for table, unique in [("turns", "number"), ("events", "turn"), ("handles", "pruned")]:
            names = [row[1] for row in project.sql(f"PRAGMA table_info({table})") if row[1] != "id"]
            changed = {unique: "value", "ended_at": "1000", "closed_at": "1000", "name": "'old'"}
            values = ", ".join(changed.get(name, f"{table}.[{name}]") for name in names)
            project.sql(
                f"INSERT INTO {table} ([{'], ['.join(names)}]) SELECT {values}"
                f" FROM {table}, json_each('{list(range(first, first * 2))}') WHERE {table}.id = 1"
            )
        project.rest()
        steps.clear()
        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", counting)
            project.run(*command)
        return len(steps)

    project.ask("a", "go")
    few = steps_with_copies(10)
    assert 0 < steps_with_copies(1000) < few * 1.1
