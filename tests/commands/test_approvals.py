"""A call that lacks permission waits for a decision, in the same process."""

import json

import pytest

from bridge import AsyncBridge, Bridge, Decision, DecisionNeeded
from bridge.testing import Reply
from tests.support.hints import follow
from tests.support.workspace import codes, hook, kill

pytestmark = pytest.mark.commands_in_process

RUN = "touch ran.$$ && echo 31 passed"


def runs(bridge):
    return len(list(bridge.root.glob("ran.*")))


@pytest.fixture
def asking(bridge, api):
    """A worker that waits for a decision on request 1."""
    api.queue(Reply.bash(RUN, description="Run the tests"))
    return bridge.ask("tester", "Run the tests", "--approvals", code=6)


def test_two_calls_and_one_process_run_the_tool_once(bridge, api):
    api.queue(Reply.bash("npm test"), "All 31 tests pass.")
    bridge.write("bin/npm", "#!/bin/sh\ntouch ran.$$").chmod(0o755)
    bridge.env["PATH"] = f"{bridge.root}/bin:{bridge.env['PATH']}"
    assert bridge.run("ask", "tester", "Run the tests", "--approvals", code=6).stderr == (
        "tester#1 asks to run Bash `npm test` (request 1)\n"
        "next: run `phanes-bridge approve tester 1 --wait`, "
        "or `phanes-bridge deny tester 1 --wait --reason TEXT`\n"
    )
    assert runs(bridge) == 0
    assert bridge.run("approve", "tester", "1", "--wait").stdout == "All 31 tests pass.\n"
    assert (runs(bridge), len(bridge.json("usage")["invocations"])) == (1, 1)
    bridge.run("approve", "tester", "1")
    assert bridge.refusal("deny", "tester", "1")["code"] == "request_settled"
    assert bridge.refusal("approve", "tester", "2", code=2)["code"] == "unknown_request"


def test_every_view_shows_who_waits_for_what(bridge, asking):
    (request,) = asking["requests"]
    assert (asking["state"], request["id"], request["input"]["command"]) == ("running", 1, RUN)
    assert bridge.status("tester")["activity"] == "awaiting_approval"
    for command in ("status", "why", "logs", "top"):
        assert RUN in bridge.run(command, *["tester"] * (command != "top")).stdout
    behind = bridge.json("resume", "tester", "next", "--wait", code=6)
    assert (behind["state"], behind["requests"]) == ("queued", [request])
    no_slot = bridge.run("ask", "other", "p", env={"PHANES_BRIDGE_MAX_IN_FLIGHT": "1"}, code=6)
    assert "tester#1 awaits approval" in no_slot.stderr


def test_a_denied_call_does_not_run_and_the_model_has_the_reason(bridge, api, asking):
    reason = 'Not $(touch ran.x) now; "unit" tests\nonly'
    turn = bridge.json("deny", "tester", "1", "--wait", "--reason", reason)
    assert (runs(bridge), reason in api.requests[-1].prompt) == (0, True)
    assert [call["input"]["command"] for call in turn["denied"]] == [RUN]
    assert "reason_unsent" in bridge.run("deny", "tester", "1", "--reason", "Another").stderr


def test_always_is_that_exact_call_for_the_handles_life(bridge, api, asking):
    bridge.run("approve", "tester", "1", "--always", "--wait")
    bridge.run("recycle", "tester")
    bridge.run("digest", "tester")
    api.queue(Reply.bash(RUN, description="Again", timeout=9000), Reply.bash(f"{RUN}; touch more"))
    turn = bridge.ask("tester", "again", code=6)
    assert (turn["generation"], runs(bridge), turn["requests"][0]["id"]) == (2, 2, 2)
    assert not (bridge.root / ".claude").exists()


def test_parallel_calls_and_subagents_ask_too(bridge, api):
    def fetch(name):
        return Reply(tool="Read", tool_input={"file_path": str(bridge.write(f"../{name}", name))})

    call = {"description": "dig", "prompt": "dig", "run_in_background": False}
    both = Reply(tool="Read", tool_input=fetch("<one>").tool_input, beside=[fetch("<two>")])
    api.queue(both, Reply(tool="Agent", tool_input=call), Reply.bash(RUN))
    bridge.ask("tester", "go", "--approvals", code=6)
    bridge.run("approve", "tester", "1", "--wait", code=6)
    assert "subagent asks" in bridge.run("approve", "tester", "2", "--wait", code=6).stderr
    assert "1\t<one>" in api.requests[1].prompt
    bridge.run("approve", "tester", "3", "--wait")
    assert runs(bridge) == 1


def test_a_request_outlives_its_runner_and_is_not_charged_to_the_timeout(bridge, asking):
    kill(bridge.status("tester")["runner_pid"])
    bridge.sql("UPDATE requests SET asked_clock = asked_clock - 7200")
    bridge.sql("UPDATE processes SET clock_at = clock_at - 7200")
    bridge.wait("tester", code=6)
    turn = bridge.json("approve", "tester", "1", "--wait")
    assert (turn["state"], runs(bridge), turn["duration_s"] < 3600) == ("done", 1, True)


@pytest.mark.parametrize("ending", ["stop", "death", "no decision"])
def test_no_ending_leaves_a_request_open_or_its_tool_run(bridge, api, ending):
    api.queue(Reply.bash(RUN))
    limit = {"PHANES_BRIDGE_APPROVAL_TIMEOUT": "0.2" if ending == "no decision" else "1h"}
    bridge.run("ask", "tester", "go", "--approvals", env=limit, code=None)
    if ending == "stop":
        bridge.run("stop", "tester")
    if ending == "death":
        kill(bridge.status("tester")["claude_pid"])
    bridge.rest()
    assert "lapsed" in bridge.refusal("approve", "tester", "1")["message"]
    assert (bridge.status("tester")["requests"], runs(bridge)) == ([], 0)
    assert ("nobody decided" in api.requests[-1].prompt) == (ending == "no decision")


def test_a_deny_rule_wins_and_nobody_is_asked(bridge, api):
    api.queue(Reply.bash("touch ran.1"))
    turn = bridge.ask("tester", "go", "--approvals", "--disallow", "Bash(touch:*)")
    assert (runs(bridge), len(turn["denied"])) == (0, 1)


def test_a_call_is_shown_whole_and_inert_or_says_that_it_is_not(bridge, api):
    api.queue(Reply.bash("touch a\nrm\u202e x # token=$(id)"), Reply.bash("touch " + "x" * 3000))
    shown = bridge.run("ask", "tester", "go", "--approvals", code=None).stderr
    assert r'"touch a\nrm\u202e x # token=$(id)"' in shown
    shown = bridge.run("deny", "tester", "1", "--wait", code=6).stderr
    assert ("more characters not shown" in shown, "result tester#1 --json" in shown) == (True, True)
    assert "x" * 3000 in bridge.run("result", "tester#1", "--json", code=6).stdout


@pytest.mark.parametrize(("key", "ran"), [(b"y", 1), (b"n", 0)])
def test_a_person_at_a_terminal_answers_with_a_key(bridge, api, key, ran):
    api.queue(Reply.bash(RUN))
    screen = bridge.on_terminal("ask", "tester", "go", "--approvals", until_seen="[n]o", key=key)
    assert ("tester#1 done" in screen, runs(bridge)) == (True, ran)


@pytest.mark.contract
def test_each_version_asks_or_says_that_it_cannot(bridge, api):
    api.queue(Reply.bash(RUN))
    turn = bridge.ask("tester", "go", "--approvals", code=None)
    assert turn["requests"] or turn["error"]["code"] == "option_unavailable"
    assert runs(bridge) == 0


def test_with_hooks_off_it_says_that_it_cannot(bridge, api):
    bridge.write(".claude/settings.json", {"disableAllHooks": True})
    api.queue(Reply.bash(RUN))
    error = bridge.ask("tester", "go", "--approvals", code=1)["error"]
    assert (error["code"], api.requests) == ("option_unavailable", [])
    follow(bridge, error)
    assert codes(bridge.wait("tester")[0]) == ["permission_denied"]
    assert runs(bridge) == 0


def test_the_cached_prefix_is_the_same_with_and_without(bridge, api):
    bridge.ask("plain", "go")
    bridge.ask("asking", "go", "--approvals", "--allow", "Bash(npm test)")
    assert len({json.dumps([one.body["tools"], one.system]) for one in api.requests}) == 1


def test_a_callback_decides_in_code(bridge, api):
    client = Bridge(bridge.root, env=bridge.env)
    api.queue(Reply.bash(RUN), Reply.bash("touch no"), Reply.bash("touch later"))
    answers = iter([True, Decision(False, reason="not that one"), None])
    turn = client.ask("tester", "go", on_request=lambda request: next(answers))
    assert (runs(bridge), "not that one" in api.requests[2].prompt) == (1, True)
    with pytest.raises(DecisionNeeded, match="touch later"):
        turn.check()
    assert client.deny("tester", turn.requests[0].id, wait=True).state == "done"


async def test_a_callback_may_be_awaitable(bridge, api):
    async def decide(request):
        return request.input["command"] == RUN

    api.queue(Reply.bash(RUN))
    turn = await AsyncBridge(bridge.root, env=bridge.env).ask("tester", "go", on_request=decide)
    assert (turn.state, runs(bridge)) == ("done", 1)


def test_a_callback_is_asked_by_a_fork_whose_source_had_no_approvals(bridge, api):
    client = Bridge(bridge.root, env=bridge.env)
    client.ask("scout", "read")
    api.queue(Reply.bash(RUN))
    client.ask("tester", "go", from_="scout", on_request=lambda request: True).check()
    assert runs(bridge) == 1


def test_a_decision_is_the_only_next_step_while_others_run(bridge, api, gate, asking):
    api.queue(Reply(hold=gate))
    bridge.run("spawn", "slow", "think")
    said = bridge.run("wait", code=6).stderr.splitlines()
    (step,) = [line for line in said if line.startswith("next:")]
    assert ("approve tester 1" in step, "slow#1 is still" in "".join(said)) == (True, True)


def own_hook(bridge, behavior):
    """The project gets a `PermissionRequest` hook that answers once the file `go` exists."""
    decision = {"hookEventName": "PermissionRequest", "decision": {"behavior": behavior}}
    answer = json.dumps({"hookSpecificOutput": decision})
    command = f"until test -e go; do sleep 0.05; done; echo '{answer}'"
    bridge.write(".claude/settings.json", hook("PermissionRequest", command))


def test_a_decision_is_too_late_once_the_projects_own_hook_has_let_the_call_run(bridge, api):
    own_hook(bridge, "allow")
    api.queue(Reply.bash("""echo "$$" | tr -d '!' > tool.pid; sleep 600"""))
    bridge.ask("tester", "go", "--approvals", code=6)
    bridge.write("go", "")
    bridge.pid_in("tool.pid")
    refusal = bridge.refusal("deny", "tester", "1")
    assert (refusal["code"], "another hook" in refusal["message"]) == ("request_settled", True)
    status = bridge.status("tester")
    assert (status["activity"], status["requests"]) == ("running_tool", [])


@pytest.mark.parametrize("behavior", ["allow", "deny"])
def test_a_request_closes_when_the_projects_own_hook_has_decided_it(bridge, api, gate, behavior):
    own_hook(bridge, behavior)
    write = {"file_path": str(bridge.root / "ran.1"), "content": "x"}
    api.queue(Reply(tool="Write", tool_input=write), Reply(hold=gate))
    bridge.ask("tester", "go", "--approvals", code=6)
    bridge.write("go", "")
    bridge.why("tester", "waiting_on_model")
    assert bridge.refusal("approve", "tester", "1")["code"] == "request_settled"
    gate.set()
    assert not {"request_lapsed", "decision_lost"} & set(codes(bridge.wait(code=None)[0]))
    assert runs(bridge) == (behavior == "allow")


def test_a_call_that_is_made_again_is_asked_about_again(bridge, api, asking):
    api.queue(Reply.bash(RUN))
    assert bridge.json("approve", "tester", "1", "--wait", code=6)["requests"][0]["id"] == 2
    bridge.run("approve", "tester", "2", "--wait")
    assert runs(bridge) == 2
