"""The commands that show a worker, and the other features, know of checks."""

import json
import os

import pytest

from bridge import Bridge, CheckResult, TurnFailed
from bridge.testing import Reply
from tests.support.batches import Orchestrator, as_report, step, verdicts
from tests.support.scripted_model import Shell
from tests.support.workspace import until

FIXED = "test -e fixed || { echo the parser is broken; exit 3; }"


def test_why_shows_what_a_running_check_has_printed(project):
    project.env["PHANES_BRIDGE_STALL_AFTER"] = "4m"
    project.run("spawn", "a", "go", "--check", "echo 12 of 40 tests; sleep 600")
    why = until(lambda: (found := project.json("why", "a"))["check_output"] and found)
    assert (why["activity"], why["check_output"]) == ("checking", "12 of 40 tests")
    assert "12 of 40 tests\n" in project.run("why", "a").stdout
    assert project.status("a")["trouble"] is None
    project.sql("UPDATE processes SET clock_at = clock_at - 300")
    os.utime(why["files"]["check_log"], (0, 0))
    assert project.status("a")["trouble"] == "stalled"
    assert project.json("why", "a")["next_steps"][0].endswith("stop a")
    project.run("stop", "a")


def test_why_describes_a_check_that_has_no_time_limit(project):
    project.env["PHANES_BRIDGE_CHECK_TIMEOUT"] = "forever"
    project.run("spawn", "a", "go", "--check", "sleep 600")
    assert "The check has no time limit." in project.json("why", "a")["evidence"]
    project.run("stop", "a")


def test_status_history_and_usage_show_checks_and_reworks(project, model):
    project.ask("plain", "go")
    model.queue("claimed", Shell("touch fixed"))
    project.ask("a", "go", "--check", FIXED)
    assert project.status("a")["verdict"] == "turn 1 done, check passed"
    past = [(one["check_passed"], one["reworks"]) for one in project.json("history")["turns"]]
    assert past == [(None, 0), (True, 1)]
    assert "checked  1 rework" in project.run("history").stdout
    assert [one["kind"] for one in project.json("usage", "a")["invocations"]] == ["turn", "rework"]
    assert "a#1 rework" in project.run("usage", "a").stdout


def test_python_gets_the_runs_and_an_error(project):
    turn = Bridge(project.root, env=project.env).ask("a", "go", check=FIXED, reworks=0)
    (run,) = turn.checks
    assert isinstance(run, CheckResult)
    assert (run.passed, run.exit_code, turn.result) == (False, 3, "ok")
    with pytest.raises(TurnFailed, match="the parser is broken"):
        turn.check()


def test_a_step_is_applied_only_when_its_executors_check_has_passed(project, model):
    batch = Orchestrator(project.root)
    batch.open(step("a", "T1"))
    batch.reach("executor")
    report = as_report(verdicts(["a"]))
    model.queue(Shell("touch a.py", then=report), Shell("touch fixed", then=report))
    role = ["--role", "executor", "--steps", "a", "--effort", "medium"]
    failed = project.ask("x", "apply", *role, "--check", FIXED, "--reworks", 0, code=1)
    assert [turn["role"] for turn in failed["batch"]["due"]] == ["executor"]
    project.run("retry", "x", "--wait")
    assert "your whole report again" in model.requests[1].prompt
    assert batch.due() == []


@pytest.mark.commands_in_process
def test_the_real_claude_is_reworked_and_notify_hears_only_of_giving_up(bridge, api):
    bridge.env["PHANES_BRIDGE_NOTIFY"] = "cat >> $HOME/notified"
    bridge.write("private", "<attached>")
    api.script = lambda request: Reply(f"I saw: {request.failed_check}")
    turn = bridge.ask("a", "go", "--check", "echo see @private; false", code=1)
    assert turn["result"].split("\n\n") == ["I saw: None", *["I saw: see \\@private"] * 2]
    assert "<attached>" not in api.requests[-1].history
    assert len({request.session_id for request in api.requests}) == 1
    bridge.rest()
    (event,) = map(json.loads, (bridge.home / "notified").read_text().splitlines())
    assert (event["kind"], "check_failed" in event["text"]) == ("failed", True)
