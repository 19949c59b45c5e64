"""Every way that a turn can end."""

import json
import time

import pytest

from bridge.rules.supervision import LINGER_S
from bridge.testing import Reply
from tests.support.workspace import BASH, SAMPLES, alive, codes, until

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
    "empty-result": ("done", ["empty_result"], "", False),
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


def replay(bridge, name):
    path = SAMPLES / "results" / f"{name}.json"
    recorded = json.loads(path.read_text())["session_id"]
    bridge.fake(f"print(open({str(path)!r}).read().replace({recorded!r}, session))")


@pytest.fixture(autouse=True)
def no_delay(bridge):
    bridge.env["PHANES_BRIDGE_RETRY_DELAY"] = "0"


@pytest.mark.parametrize("name", sorted(path.stem for path in (SAMPLES / "results").iterdir()))
def test_each_recorded_result_gets_its_outcome(bridge, name):
    state, detail, answer, retried = OUTCOMES[name]
    replay(bridge, name)
    turn = bridge.ask("critic", "review", code=0 if state == "done" else 1)

    assert (turn["state"], turn["result"]) == (state, answer)
    assert (turn["error"]["code"] if turn["error"] else codes(turn)) == detail
    assert state == "done" or "phanes-bridge" in turn["error"]["hint"]
    assert len(bridge.fake_calls()) == (3 if retried else 1)


@pytest.mark.parametrize("name", ["api-400", "blocking-limit", "prompt-too-long"])
def test_a_refused_resume_moves_to_a_successor_once(bridge, name):
    replay(bridge, "success")
    bridge.ask("critic", "one")
    replay(bridge, name)
    assert bridge.ask("critic", "two", code=1)["generation"] == 2
    assert ["--resume" in call["argv"] for call in bridge.fake_calls()] == [False, True, False]
    assert bridge.json("digest", "critic")["reason"] == "lost"


def test_a_change_of_model_between_turns_warns(bridge):
    replay(bridge, "success")
    bridge.ask("critic", "one")
    replay(bridge, "model-fallback")
    assert codes(bridge.ask("critic", "two")) == ["model_changed"]


@pytest.mark.parametrize(
    ("code", "error", "said"),
    [
        ("pass", "no_result", "without a whole result"),
        ("""print('{"type": "result", "is_error": false, "resu')""", "no_result", "whole result"),
        ("sys.exit('bad ' + os.environ['ANTHROPIC_API_KEY'])", "no_result", "ends: bad ***"),
    ],
)
def test_no_result_is_a_failure_and_is_not_retried(bridge, code, error, said):
    bridge.fake(code)
    turn = bridge.ask("critic", "review", code=1)
    assert (turn["error"]["code"], turn["cost_usd"], len(bridge.fake_calls())) == (error, None, 1)
    assert said in turn["error"]["message"]


def test_a_process_that_lingers_after_its_result_is_ended(bridge):
    answer = "print('noise', file=sys.stderr); result(str(os.getpid()))"
    bridge.fake(f"{answer}; os.utime(1, (0, time.time() - {LINGER_S})); hang()")
    turn = bridge.ask("critic", "review")
    assert codes(turn) == ["claude_stderr"]
    assert not alive(int(turn["result"]))


def test_an_answer_from_another_session_is_kept_but_the_session_is_not_trusted(bridge):
    bridge.fake("result(session_id='another')")
    turn = bridge.ask("critic", "review")
    assert (turn["result"], codes(turn), turn["retired"]) == ("ok", ["session_mismatch"], "lost")


def test_a_missing_executable_or_directory_fails_the_launch(bridge):
    bridge.fake("result()")
    work = bridge.write("work/file", "")
    bridge.ask("a", "one", "--cwd", "work")
    bridge.ask("b", "one")
    work.unlink()
    work.parent.rmdir()
    assert str(work.parent) in bridge.ask("a", "two", code=1)["error"]["message"]
    (bridge.home / "fake-claude").unlink()
    turn = bridge.ask("b", "two", code=1)
    assert (turn["error"]["code"], turn["cost_usd"]) == ("launch_failed", 0)


def test_a_transient_fault_is_retried_with_the_same_prompt_and_is_no_resume(bridge, api):
    bridge.ask("critic", "one")
    api.queue(Reply(status=500), Reply(status=429))
    turn = bridge.ask("critic", "two")
    assert (turn["state"], turn["resumes"], len(api.requests)) == ("done", 1, 4)
    assert "interrupted" not in api.requests[-1].history


def test_a_retry_after_a_tool_ran_says_so_and_counts_both_tries(bridge, api):
    api.queue(Reply.bash("echo once >> log"), Reply(status=500))
    turn = bridge.ask("critic", "<append>", *BASH)
    assert "You were interrupted" in api.requests[-1].prompt
    assert "<append>" in api.requests[-1].prompt
    assert turn["usage"]["output_tokens"] == 40


def test_turns_behind_a_failed_one_stop(bridge, api, gate):
    api.queue(Reply(status=401, hold=gate))
    bridge.run("spawn", "critic", "one")
    bridge.run("resume", "critic", "two")
    gate.set()
    assert [turn["error"]["code"] for turn in bridge.wait(code=1)] == ["auth", "stopped"]
    assert len(api.requests) == 1


def test_a_usage_limit_exits_5_with_its_reset_and_is_not_retried(bridge, api):
    api.script = lambda request: Reply("Claude AI usage limit reached|2000000000", status=429)
    error = bridge.ask("critic", "review", code=5)["error"]
    assert (error["code"], error["resets_at"]) == ("usage_limit", "2033-05-18T03:33:20Z")
    assert "2033-05-18T03:33:20Z" in bridge.run("result", "critic", code=5).stderr
    assert len(api.requests) == 1


def test_with_on_limit_wait_the_turn_goes_on_after_the_reset(bridge, api):
    times = []

    def limited_once(request):
        times.append(time.time())
        reset = int(times[0]) + 2
        return "ok" if times[1:] else Reply(f"Claude AI usage limit reached|{reset}", status=429)

    api.script = limited_once
    assert bridge.ask("critic", "review", env={"PHANES_BRIDGE_ON_LIMIT": "wait"})["result"] == "ok"
    assert len(times) == 2
    assert times[1] >= int(times[0]) + 2


@pytest.mark.parametrize(
    ("reply", "activity"),
    [
        (Reply("Claude AI usage limit reached|2999999999", status=429), "usage_limited"),
        (Reply(status=500), "retrying_api"),
    ],
)
def test_a_turn_that_waits_to_be_tried_again_holds_no_slot(bridge, api, reply, activity):
    bridge.write(".phanes/bridge.toml", 'on_limit = "wait"\nmax_in_flight = 1')
    api.queue(reply)
    bridge.run("spawn", "first", "review", env={"PHANES_BRIDGE_RETRY_DELAY": "1h"})
    until(lambda: api.requests and bridge.status("first")["state"] == "queued")
    assert bridge.json("why", "first")["activity"] == activity
    assert bridge.ask("second", "review")["state"] == "done"


def test_an_answer_that_talks_of_limits_is_an_answer(bridge, api):
    api.queue("You've hit your limit · resets 4pm (Europe/Paris)")
    assert bridge.ask("critic", "review")["error"] is None


def test_the_budget_is_passed_on_as_what_is_left_and_then_refuses(bridge):
    bridge.fake("result()")
    for prompt in ("one", "two", "three"):
        bridge.ask("critic", prompt, "--max-cost", "0.025")
    argvs = [call["argv"] for call in bridge.fake_calls()]
    assert [a[a.index("--max-budget-usd") + 1] for a in argvs] == ["0.025", "0.015", "0.005"]
    assert bridge.refusal("resume", "critic", "four")["code"] == "budget"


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
