"""`status`, `top` and `history`, in one project and across projects."""

import os
import subprocess
import time

import pytest

from bridge import HandleState
from bridge.cli.render.status_table import by_urgency
from bridge.diagnosis.status import HandleStatus
from bridge.testing import Reply
from tests.support.scripted_model import HANG, Died
from tests.support.workspace import until


@pytest.mark.commands_in_process
def test_the_wait_for_a_decision_is_no_silence(bridge, api):
    api.queue(Reply.bash("touch ran; sleep 600"))
    bridge.ask("b", "go", "--approvals", code=6)
    session = bridge.status("b")["session_id"]
    bridge.run("approve", "b", "1")
    until((bridge.root / "ran").exists)
    bridge.in_a_tool("b")
    bridge.sql("UPDATE processes SET clock_at = clock_at - 1800")
    bridge.sql("UPDATE invocations SET started_at = started_at - 1800")
    os.utime(bridge.transcript(session), (0, 0))
    assert bridge.run("status", "--check").stdout == ""


def test_top_puts_what_needs_a_person_first_in_whatever_project():
    blank = HandleStatus(*[None] * len(HandleStatus._fields))
    rows = [
        {"project": "b", "state": HandleState.RUNNING, "trouble": "approval"},
        {"project": "b", "state": HandleState.IDLE, "error": "auth"},
        {"project": "b", "state": HandleState.RUNNING},
        {"project": "b", "state": HandleState.IDLE},
        {"project": "a", "state": HandleState.RUNNING},
    ]
    handles = [blank._replace(**row) for row in rows]
    assert by_urgency(handles[::-1]) == handles


def test_a_tired_reader_sees_a_failure_until_it_is_collected(project, model):
    reset = int(time.time()) + 7200
    model.queue(Reply(f"Claude AI usage limit reached|{reset}", status=429))
    project.run("spawn", "b", "Review the parser")
    project.rest()
    line = project.run("ls").stdout
    assert line.startswith("b failed")
    assert time.strftime("resets at %Y-%m-%dT%H:%M", time.gmtime(reset)) in line
    assert project.status("b")["state"] == "idle"
    brief = project.run("why", "--brief").stdout
    assert (brief.count("\n"), "b#1 failed (usage_limit)" in brief) == (2, True)
    project.run("status", "--check", code=1)
    project.wait(code=5)
    assert project.run("status", "--check").stdout == ""


def test_a_failure_that_a_running_turn_follows_is_not_to_be_retried(project, model):
    model.queue(Died(), HANG)
    project.run("spawn", "b", "go")
    project.rest()
    project.run("resume", "b", "again")
    project.running("b")
    found = project.json("why", "b#1")
    assert found["summary"].startswith("b is running; b#1 failed")
    assert "`phanes-bridge wait b`" in found["next_steps"][0]


def test_status_takes_a_turn_for_its_handle_and_says_so(project):
    project.ask("b", "go")
    shown = project.run("status", "b#1")
    assert (shown.stdout, "why b#1" in shown.stderr) == (project.run("status", "b").stdout, True)
    assert project.refusal("status", "b#9", code=2)["code"] == "unknown_turn"


def test_a_name_that_no_project_has_is_unknown(project):
    project.at(project.write("../other/x", "").parent.resolve()).ask("b", "go")
    project.run("status", "b", "--check", "--all-projects")
    refusal = project.refusal("status", "c", "--check", "--all-projects", code=2)
    assert refusal["code"] == "unknown_handle"


def test_one_command_says_what_happened_in_every_project(project, model):
    model.queue("ok", Died())
    other, broken = (
        project.at(project.write(f"../{name}/x", "").parent.resolve())
        for name in ("b/project", "broken")
    )
    project.ask("a", "Review the parser")
    other.ask("b", "fail here", code=1)
    broken.ask("c", "go")
    project.rest()
    broken.write(".phanes/bridge/ledger.db", "garbage" * 100)

    shown = project.run("history", "--all-projects", "--since", "1h")
    listed = {line.split()[2] for line in shown.stdout.splitlines() if "#" in line}
    assert listed == {f"{project.root}/a#1", f"{other.root}/b#1"}
    assert ("Review the parser" in shown.stdout, "damaged" in shown.stderr) == (True, True)
    assert [
        turn["handle"] for turn in project.json("history", "--all-projects", "--failed")["turns"]
    ] == ["b"]
    assert " project/a#1 " in project.run("history", "a", "--all-projects").stdout
    assert project.json("history", "--since", "2999-01-01")["turns"] == []
    assert len(project.json("status", "--all-projects")["handles"]) == 2
    project.run("status", "--check", "--all-projects", code=1)


def test_turns_run_where_the_list_of_projects_cannot_be_written(project):
    assert project.ask("b", "go", env={"XDG_STATE_HOME": "/dev/null"})["warnings"] == []


def test_a_quiet_worker_is_shown_as_stalled_with_its_elapsed_time(project, model):
    model.queue(HANG)
    project.run("spawn", "b", "go")
    assert project.run("status").stdout.startswith("b running")
    project.sql("UPDATE processes SET clock_at = clock_at - 1800")
    project.sql("UPDATE invocations SET started_at = started_at - 1800")
    os.utime(project.transcript(project.status("b")["session_id"]), (0, 0))
    line, status = project.run("status").stdout, project.status("b")
    assert (line.startswith("b stalled"), " 30m, " in line, "for 30m" in line) == (True,) * 3
    assert (status["state"], status["trouble"]) == ("running", "stalled")


def test_twelve_turns_at_one_usage_limit_are_one_entry(project, model):
    limit = f"Claude AI usage limit reached|{int(time.time()) + 7200}"
    model.queue(Died("a cause of its own"), *[Reply(limit, status=429)] * 12)
    for name in ["other", *(f"w{number}" for number in range(12))]:
        project.run("spawn", name, "go")
    _, shared = project.json("status", "--check", code=1)["problems"]
    assert (len(shared["handles"]), shared["text"][:16]) == (12, "12 turns (w0, w1")
    for command in (["status", "--check"], ["why"], ["why", "--brief"], ["wait"]):
        done = project.run(*command, code=None)
        shown = done.stdout + done.stderr
        assert (shown.count("retry --all"), shown.count("on_limit")) == (1, 1)
        assert ("retry w" in shown, "other#1 failed" in shown) == (False, True)
    assert len(project.json("retry", "--all")["turns"]) == 13


def test_status_runs_no_git_without_worktrees(project, monkeypatch):
    project.repository(a="1")
    project.ask("b", "go")
    monkeypatch.setattr(subprocess, "Popen", None)
    assert project.status("b")["work"] is None
