"""Every way that a turn can end."""

import json
import os
import time

import pytest

from bridge.rules.supervision import LINGER_S
from bridge.testing import Reply
from tests.support.scripted_model import RESETS_AT, USAGE_LIMIT, Died, Printed
from tests.support.workspace import BASH, SAMPLES, alive, codes, until

pytestmark = pytest.mark.commands_in_process

# Each sample's state, its error code or warnings, its answer, and whether it is tried again.
OUTCOMES = {
    "api-400": ("failed", "api_error", None, False),
    "api-401": ("failed", "auth", None, False),
    "api-429": ("failed", "api_error", None, True),
    "api-500": ("failed", "api_error", None, True),
    "api-529": ("failed", "api_error", None, True),
    "api-timeout": ("failed", "api_error", None, True),
    "background-subagent": ("done", [], "first answer\n\nsecond answer", False),
    "blocking-limit": ("failed", "api_error", None, False),
    "compacted": ("done", [], "after", False),
    "connection-refused": ("failed", "api_error", None, True),
    "earlier-results": ("done", [], "FINAL\n\nok", False),
    "empty-result": ("failed", "no_result", None, False),
    "hook-blocked-prompt": ("failed", "blocked", None, False),
    "interrupted-on-api": ("failed", "interrupted", None, False),
    "interrupted-on-tool": ("failed", "interrupted", None, False),
    "lone-surrogate": ("done", [], "a\ufffd b \ufffd c \u2028 \0 end", False),
    "max-budget": ("failed", "budget", None, False),
    "max-turns": ("failed", "max_turns", None, False),
    "model-fallback": ("done", [], "ok", False),
    "not-logged-in": ("failed", "auth", None, False),
    "permission-denied": ("done", ["permission_denied"], "done", False),
    "prompt-too-long": ("failed", "api_error", None, False),
    "slash-clear": ("failed", "blocked", None, False),
    "success": ("done", [], "ok", False),
}


def replay(model, name):
    printed = (SAMPLES / "results" / f"{name}.json").read_text()
    recorded = json.loads(printed)["session_id"]
    model.script = lambda request: Died(stdout=printed.replace(recorded, request.session_id))


@pytest.fixture
def project(project):
    project.env["PHANES_BRIDGE_RETRY_DELAY"] = "0"
    return project


@pytest.mark.parametrize("name", sorted(path.stem for path in (SAMPLES / "results").iterdir()))
def test_each_recorded_result_gets_its_outcome(project, model, name):
    state, detail, answer, retried = OUTCOMES[name]
    replay(model, name)
    turn = project.ask("critic", "review", code=0 if state == "done" else 1)

    assert (turn["state"], turn["result"]) == (state, answer)
    assert (turn["error"]["code"] if turn["error"] else codes(turn)) == detail
    assert state == "done" or "phanes-bridge" in turn["error"]["hint"]
    assert len(model.requests) == (3 if retried else 1)


@pytest.mark.parametrize("name", ["api-400", "blocking-limit", "prompt-too-long"])
def test_a_refused_resume_moves_to_a_successor_once(project, model, name):
    replay(model, "success")
    project.ask("critic", "one")
    replay(model, name)
    assert project.ask("critic", "two", code=1)["generation"] == 2
    assert [request.resumed for request in model.requests] == [False, True, False]
    assert project.json("digest", "critic")["reason"] == "lost"


def test_a_change_of_model_between_turns_warns(project, model):
    replay(model, "success")
    project.ask("critic", "one")
    replay(model, "model-fallback")
    assert codes(project.ask("critic", "two")) == ["model_changed"]


@pytest.mark.parametrize(
    ("death", "said"),
    [
        (Died(), "without a whole result"),
        (Died(stdout='{"type": "result", "is_error": false, "resu'), "whole result"),
        (Died("bad hunter2hunter2"), "ends: bad ***"),
    ],
)
def test_no_result_is_a_failure_and_is_not_retried(project, model, death, said):
    model.queue(death)
    turn = project.ask("critic", "review", env={"ANTHROPIC_API_KEY": "hunter2hunter2"}, code=1)
    assert (turn["error"]["code"], turn["cost_usd"], len(model.requests)) == ("no_result", None, 1)
    assert said in turn["error"]["message"]


def test_a_process_that_lingers_after_its_result_is_ended(bridge):
    answer = "print('noise', file=sys.stderr); result(str(os.getpid()))"
    bridge.fake(f"{answer}; os.utime(1, (0, time.time() - {LINGER_S})); hang()")
    turn = bridge.ask("critic", "review")
    assert codes(turn) == ["claude_stderr"]
    assert not alive(int(turn["result"]))


def test_an_answer_from_another_session_is_kept_but_the_session_is_not_trusted(project, model):
    model.queue(Printed(session_id="another"))
    turn = project.ask("critic", "review")
    assert (turn["result"], codes(turn), turn["retired"]) == ("ok", ["session_mismatch"], "lost")


def test_a_missing_executable_or_directory_fails_the_launch(project):
    work = project.write("work/file", "")
    project.ask("a", "one", "--cwd", "work")
    project.ask("b", "one")
    work.unlink()
    work.parent.rmdir()
    assert str(work.parent) in project.ask("a", "two", code=1)["error"]["message"]
    os.unlink(project.env["PHANES_BRIDGE_CLAUDE"])
    turn = project.ask("b", "two", code=1)
    assert (turn["error"]["code"], turn["cost_usd"]) == ("launch_failed", 0)


def test_a_transient_fault_is_retried_with_the_same_prompt_and_is_no_resume(project, model):
    project.ask("critic", "one")
    model.queue(Reply(status=500), Reply(status=429))
    turn = project.ask("critic", "two")
    assert (turn["state"], turn["resumes"], len(model.requests)) == ("done", 1, 4)
    assert "interrupted" not in model.requests[-1].history


def test_a_retry_after_a_tool_ran_says_so_and_counts_both_tries(bridge, api):
    api.queue(Reply.bash("echo once >> log"), Reply(status=500))
    turn = bridge.ask("critic", "<append>", *BASH, env={"PHANES_BRIDGE_RETRY_DELAY": "0"})
    assert "You were interrupted" in api.requests[-1].prompt
    assert "<append>" in api.requests[-1].prompt
    assert turn["usage"]["output_tokens"] == 40


def test_turns_behind_a_failed_one_stop(project, model, gate):
    model.queue(Reply(status=401, hold=gate))
    project.run("spawn", "critic", "one")
    project.run("resume", "critic", "two")
    gate.set()
    assert [turn["error"]["code"] for turn in project.wait(code=1)] == ["auth", "stopped"]
    assert len(model.requests) == 1


def test_a_usage_limit_exits_5_with_its_reset_and_is_not_retried(bridge, api):
    api.script = lambda request: USAGE_LIMIT
    reset = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(RESETS_AT))
    error = bridge.ask("critic", "review", code=5)["error"]
    assert (error["code"], error["resets_at"]) == ("usage_limit", reset)
    assert reset in bridge.run("result", "critic", code=5).stderr
    assert len(api.requests) == 1


def test_with_on_limit_wait_the_turn_goes_on_after_the_reset(project, model):
    times = []

    def limited_once(request):
        times.append(time.time())
        reset = int(times[0]) + 1
        return "ok" if times[1:] else Reply(f"Claude AI usage limit reached|{reset}", status=429)

    model.script = limited_once
    assert project.ask("critic", "review", env={"PHANES_BRIDGE_ON_LIMIT": "wait"})["result"] == "ok"
    assert len(times) == 2
    assert times[1] >= int(times[0]) + 1


@pytest.mark.parametrize(
    ("reply", "activity"),
    [
        (USAGE_LIMIT, "usage_limited"),
        (Reply(status=500), "retrying_api"),
    ],
)
def test_a_turn_that_waits_to_be_tried_again_holds_no_slot(project, model, reply, activity):
    project.write(".phanes/bridge.toml", 'on_limit = "wait"\nmax_in_flight = 1')
    model.queue(reply)
    project.run("spawn", "first", "review", env={"PHANES_BRIDGE_RETRY_DELAY": "1h"})
    until(lambda: model.requests and project.status("first")["state"] == "queued")
    assert project.json("why", "first")["activity"] == activity
    assert project.ask("second", "review")["state"] == "done"


def test_an_answer_that_talks_of_limits_is_an_answer(project, model):
    model.queue("You've hit your limit · resets 4pm (Europe/Paris)")
    assert project.ask("critic", "review")["error"] is None


def test_the_budget_is_passed_on_as_what_is_left_and_then_refuses(project, model):
    for prompt in ("one", "two", "three"):
        project.ask("critic", prompt, "--max-cost", "0.025")
    argvs = [request.argv for request in model.requests]
    assert [a[a.index("--max-budget-usd") + 1] for a in argvs] == ["0.025", "0.015", "0.005"]
    assert project.refusal("resume", "critic", "four")["code"] == "budget"


def test_the_real_binary_stops_at_the_budget(bridge, api):
    api.script = lambda request: Reply.bash("true")
    turn = bridge.ask("critic", "loop", "--max-cost", "0.003", *BASH, code=1)
    assert (turn["error"]["code"], len(api.requests)) == ("budget", 3)


def test_a_background_task_does_not_displace_the_answer(bridge, api):
    api.queue(Reply.bash("until test -e go; do sleep 0.1; done", run_in_background=True), "FINAL")
    bridge.run("spawn", "critic", "review", *BASH)
    assert "background task" in bridge.why("critic", "waiting_on_background_task")["summary"]
    bridge.write("go", "")
    assert bridge.wait()[0]["result"] == "FINAL\n\nok"
