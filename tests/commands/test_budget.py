"""Live spend, and the project's budget."""

import threading
from dataclasses import replace

import pytest

from bridge.testing import Reply
from tests.support.hints import follow
from tests.support.workspace import BASH, kill, until

pytestmark = pytest.mark.commands_in_process

FIVE_CENTS = {"output_tokens": 2466}


@pytest.mark.contract
def test_spend_is_live_and_a_killed_turn_is_charged_what_is_known(bridge, api, gate):
    api.queue(Reply.bash("true"), Reply.bash("pwd"), Reply(hold=gate))
    bridge.run("spawn", "b", "go", "--max-cost", "5", *BASH)
    until(lambda: len(api.requests) == 3 and bridge.status("b")["tokens"] == 240)
    status = until(lambda: not bridge.status("b")["cost_partial"] and bridge.status("b"))
    assert status["cost_usd"] == bridge.json("usage")["cost_usd"] > 0
    assert "240 tokens, $0.00" in bridge.run("wait", "--wait-for", "0", code=3).stderr
    kill(status["claude_pid"])
    (turn,) = bridge.wait(code=1)
    assert (turn["cost_usd"], turn["cost_partial"]) == (status["cost_usd"], True)


def test_with_no_budget_tokens_are_live_with_subagents_and_no_runner(bridge, api, gate):
    call = {"description": "dig", "prompt": "dig", "run_in_background": False}
    api.queue(Reply(tool="Agent", tool_input=call), Reply.bash("true"), Reply(hold=gate))
    bridge.run("spawn", "b", "go", *BASH, env=bridge.crash_at("after:process released"))
    until(lambda: bridge.json("usage")["usage"]["output_tokens"] == 40)
    assert (bridge.status("b")["tokens"], "$0.00+" in bridge.run("status").stdout) == (120, True)


def test_five_endless_workers_stop_at_the_projects_budget_and_go_on_after_it(bridge, api, told):
    def endless(request):
        """No model answers before claude has noted the cost so far, which takes it a moment."""
        asked = sum(one.session_id == request.session_id for one in api.requests)
        until(lambda: over.is_set() or costs_noted(request.session_id) >= asked)
        call = {"command": f"echo {asked}"}
        return Reply(tool="Bash", tool_input=call, hold=everyone, **FIVE_CENTS)

    def costs_noted(session):
        paths = bridge.home.glob(f".claude/projects/*/{session}.jsonl")
        return sum(path.read_bytes().count(b'"budget_usd"') for path in paths)

    everyone, over, api.script = threading.Event(), threading.Event(), endless
    bridge.write(".phanes/bridge.toml", "budget = 1")
    sessions = [bridge.json("spawn", f"w{n}", "go", *BASH)["session_id"] for n in range(5)]
    until(lambda: len(api.requests) == 5)
    everyone.set()
    assert {turn["error"]["code"] for turn in bridge.wait(code=1)} == {"budget"}
    over.set()
    assert 1 <= bridge.json("usage")["cost_usd"] < 1.60
    assert (
        bridge.refusal("spawn", "late", "go")["code"]
        == bridge.refusal("retry", "w0")["code"]
        == "budget"
    )
    assert "24 hours" in bridge.run("status", "--check", code=1).stdout
    until(lambda: [event["kind"] for event in told()] == ["budget"] * 5)

    api.script = lambda request: "ok"
    bridge.write(".phanes/bridge.toml", "budget = 5")
    again = bridge.json("retry", "--all", "--wait")["turns"]
    assert [turn["session_id"] for turn in again] == sessions


def test_the_budget_is_of_24_hours_and_a_queued_turn_does_not_launch_past_it(project, model, gate):
    model.queue(Reply(hold=gate))
    project.write(".phanes/bridge.toml", "budget = 0.01")
    project.run("spawn", "b", "one")
    project.run("resume", "b", "two")
    gate.set()
    assert [turn["state"] for turn in project.wait(code=1)] == ["done", "failed"]
    project.sql("UPDATE invocations SET ended_at = ended_at - 86400")
    lately = project.json("usage", "--since", "23h")
    assert (lately["cost_usd"], lately["handles"]) == (0, [])
    project.run("retry", "b", "--wait")
    assert len(model.requests) == 2


@pytest.mark.parametrize("before", ["", "budget = 5"])
def test_a_running_turn_is_held_to_a_budget_that_a_later_call_brings(bridge, before):
    bridge.fake("hang() if prompt == 'hang' else result()")
    bridge.write(".phanes/bridge.toml", before)
    bridge.run("spawn", "slow", "hang")
    bridge.running("slow")
    bridge.write(".phanes/bridge.toml", "budget = 0.005")
    bridge.run("resume", "slow", "next")
    bridge.ask("other", "spend a cent")
    assert bridge.wait("slow#1", code=1)[0]["error"]["code"] == "budget"


def test_a_budget_that_is_written_while_turns_are_queued_holds_for_them(project, model, gate):
    model.queue(Reply(hold=gate))
    project.run("spawn", "a", "one")
    project.run("resume", "a", "two")
    project.write(".phanes/bridge.toml", "budget = 0.005")
    gate.set()
    assert project.wait("a#2", code=1)[0]["error"]["code"] == "budget"
    assert len(model.requests) == 1


def test_a_variable_still_beats_the_files_budget(project):
    project.write(".phanes/bridge.toml", "budget = 0.005")
    for prompt in ("one", "two"):
        assert project.ask("a", prompt, env={"PHANES_BRIDGE_BUDGET": "1"})["state"] == "done"


def test_a_retry_keeps_the_limits_that_variables_gave(project, model, gate):
    limits = {"PHANES_BRIDGE_BUDGET": "0.5", "PHANES_BRIDGE_MAX_IN_FLIGHT": "1"}
    model.queue(*[Reply(status=401)] * 3, Reply(hold=gate))
    for name in "abc":
        project.ask(name, "go", env=limits, code=1)
    project.run("retry", "a", "b")
    assert [project.status(name)["state"] for name in "ab"] == ["running", "queued"]
    gate.set()
    project.wait("a", "b")
    project.run("retry", "c", "--wait", env={"PHANES_BRIDGE_BUDGET": "2"})
    allowed = [one.argv[one.argv.index("--max-budget-usd") + 1] for one in model.requests[3:]]
    assert allowed == ["0.5", "0.49", "1.98"]


def test_a_later_caller_does_not_lift_the_budget_of_queued_turns(project, model, gate):
    model.queue(Reply(hold=gate))
    project.run("spawn", "a", "one", env={"PHANES_BRIDGE_BUDGET": "0.005"})
    project.run("resume", "a", "two")
    gate.set()
    assert project.wait("a#2", code=1)[0]["error"]["code"] == "budget"


UNCOUNTED = Reply(
    input_tokens=0, output_tokens=0, cache_creation_input_tokens=0, cache_read_input_tokens=0
)


@pytest.mark.contract
def test_a_reply_without_token_counts_has_an_unknown_cost(bridge, api):
    api.queue(UNCOUNTED)
    turn = bridge.ask("a", "one", "--max-cost", "1")
    assert (turn["cost_usd"], turn["cost_partial"]) == (None, True)
    assert bridge.refusal("ask", "a", "two")["code"] == "budget"


def test_a_running_turn_without_token_counts_is_ended_if_it_has_a_budget(bridge, api, gate):
    api.queue(replace(UNCOUNTED, tool="Bash", tool_input={"command": "true"}), Reply(hold=gate))
    turn = bridge.ask("a", "go", "--max-cost", "1", *BASH, code=1)
    assert (turn["error"]["code"], turn["cost_usd"]) == ("budget", None)
    assert "--from a" in turn["error"]["hint"]


def test_without_token_counts_only_a_handle_with_a_budget_stops(project, model, gate):
    model.script = lambda request: UNCOUNTED
    for prompt in ("one", "two"):
        project.ask("free", prompt)
    project.write(".phanes/bridge.toml", "budget = 1")
    model.queue(replace(UNCOUNTED, hold=gate))
    project.run("spawn", "a", "one")
    project.run("resume", "a", "two")
    gate.set()
    error = project.wait("a#2", code=1)[0]["error"]
    assert (error["code"], len(model.requests)) == ("budget", 3)

    model.script = lambda request: "counted"
    follow(project, error)
    assert project.ask("a-2", "more")["result"] == "counted"
