"""`tell`, `--interrupt` and `stop HANDLE#N`."""

import re
import shlex

import pytest

from bridge.testing import Reply
from tests.support.scripted_model import HANG
from tests.support.workspace import BASH, alive, codes, until

pytestmark = pytest.mark.commands_in_process

UNTIL_GO = "echo $$ > tool.pid; until test -e go; do sleep 0.02; done"


@pytest.fixture
def in_a_tool(bridge, api):
    def start(*flags):
        api.queue(Reply.bash(UNTIL_GO))
        bridge.run("spawn", "b", "<task>", *BASH, *flags)
        bridge.in_a_tool("b")
        return bridge.pid_in("tool.pid")

    return start


@pytest.mark.contract
def test_a_message_during_a_tool_call_is_in_the_next_request_once(bridge, api, in_a_tool):
    in_a_tool()
    api.queue(Reply.bash("true"))
    text = "<use 'tabs'> $(touch x) {{text}} 日本"
    bridge.run("tell", "b", text)
    bridge.write("go", "")
    (turn,) = bridge.wait()
    assert (turn["turn"], turn["warnings"], text in api.requests[1].prompt) == (1, [], True)
    bridge.ask("b", "next")
    assert (api.requests[-1].history.count(text), (bridge.root / "x").exists()) == (1, False)


def test_a_message_that_comes_too_late_becomes_a_turn(bridge, api, gate):
    api.queue(Reply("first", hold=gate), "second")
    bridge.run("spawn", "b", "<task>")
    until(lambda: api.requests)
    with bridge.start("tell", "b", "<late>", "--wait") as teller:
        until(lambda: "<late>" in bridge.run("logs", "b").stdout)
        gate.set()
        printed, said = teller.communicate()
    assert (printed.endswith("second\n"), "is now b#2" in said) == (True, True)
    assert api.requests[-1].history.count("<late>") == 1


def test_a_message_never_restarts_a_stopped_worker(bridge, api, in_a_tool):
    in_a_tool()
    bridge.run("tell", "b", "<late>")
    assert codes(bridge.json("stop", "b")["turns"][0]) == ["message_dropped"]
    assert bridge.status("b")["state"] == "idle"
    api.queue(Reply.bash("true"))
    bridge.run("retry", "b", "--wait")
    assert "<late>" not in api.requests[-1].history


@pytest.mark.parametrize(
    ("flags", "text"), [(["--bare"], "<short>"), ([], "<long>" * 2000)], ids=["no hooks", "long"]
)
def test_a_message_that_no_hook_can_pass_says_so_and_becomes_a_turn(
    bridge, api, in_a_tool, flags, text
):
    in_a_tool(*flags)
    assert codes(bridge.json("tell", "b", text)) == ["message_waits"]
    bridge.write("go", "")
    assert codes(bridge.wait("b#1")[0]) == ["message_queued"]
    bridge.wait("b#2")
    assert [text in request.prompt for request in api.requests] == [False, False, True]


def test_a_subagent_does_not_take_the_message(bridge, api):
    call = {"description": "dig", "prompt": "dig", "run_in_background": False}
    api.queue(Reply(tool="Agent", tool_input=call), Reply.bash(UNTIL_GO))
    bridge.run("spawn", "b", "<task>", *BASH)
    bridge.pid_in("tool.pid")
    bridge.run("tell", "b", "<note>")
    bridge.write("go", "")
    bridge.wait()
    assert ["<note>" in request.prompt for request in api.requests] == [False, False, False, True]


def test_on_an_idle_handle_it_is_a_resume(project):
    project.ask("b", "one")
    assert project.json("tell", "b", "two", "--wait")["turn"] == 2


@pytest.mark.contract
def test_an_interruption_takes_the_running_turns_place(bridge, api, in_a_tool):
    tool = in_a_tool()
    bridge.run("resume", "b", "<queued>")
    turn = bridge.ask("b", "<instead>", "--interrupt")
    assert not alive(tool)
    assert [(one["turn"], one["state"]) for one in bridge.wait()] == [(2, "done")]

    first, instead, queued = api.requests
    assert turn["session_id"] == first.session_id == queued.session_id
    assert ("cut short" in instead.prompt, "<instead>" in instead.prompt) == (True, True)
    assert "b#3" in bridge.json("result", "b#1", code=1)["error"]["message"]


def test_an_interruption_before_the_first_reply_keeps_the_session(bridge, api, gate):
    api.queue(Reply(hold=gate))
    first = bridge.json("spawn", "b", "<task>")
    until(lambda: api.requests and bridge.status("b")["activity"] == "waiting_on_model")
    assert bridge.ask("b", "<instead>", "--interrupt")["session_id"] == first["session_id"]


def test_one_queued_turn_can_be_taken_out(project, model, gate):
    model.queue(Reply(hold=gate))
    project.run("spawn", "b", "<task>")
    for prompt in ("<two>", "<three>"):
        project.run("resume", "b", prompt)
    assert [turn["turn"] for turn in project.json("stop", "b#2")["turns"]] == [2]
    gate.set()
    assert [(turn["turn"], turn["state"]) for turn in project.wait()] == [(1, "done"), (3, "done")]
    assert "<two>" not in model.requests[-1].history


def test_after_a_correction_and_a_stop_the_hint_leads_to_the_correction(project, model):
    model.queue(HANG)
    project.run("spawn", "b", "<task>")
    project.run("resume", "b", "No, do X")
    (command,) = set(
        re.findall(r"next: run `phanes-bridge (.*?)`", project.run("stop", "b").stderr)
    )
    project.run(*shlex.split(command), "--wait")
    assert (len(model.requests), model.requests[1].prompt.count("No, do X")) == (2, 1)
    assert "cut short" in model.requests[1].prompt


def test_a_message_that_an_interruption_overtakes_comes_before_the_new_prompt(project, model):
    model.queue(HANG)
    project.run("spawn", "b", "<task>")
    project.run("tell", "b", "<note>")
    project.ask("b", "<instead>", "--interrupt")
    project.ask("b", "<later>")
    _, instead, later = (request.prompt for request in model.requests)
    assert instead.index("<note>") < instead.index("<instead>")
    assert "<note>" not in later


def test_a_message_that_comes_too_late_for_a_once_turn_still_runs(project, model, gate):
    model.queue(Reply(hold=gate))
    project.run("spawn", "b", "go", "--once")
    project.run("tell", "b", "<late>")
    gate.set()
    assert [codes(turn) for turn in project.wait()] == [["message_queued"], []]
    assert ("<late>" in model.requests[-1].prompt, project.status("b")["state"]) == (True, "closed")


@pytest.mark.parametrize(
    ("again", "warned"), [(["retry", "b"], ["message_queued"]), (["resume", "b", "go on"], [])]
)
def test_a_message_outlasts_the_failure_of_its_turn(project, model, gate, again, warned):
    model.queue(Reply(status=401, hold=gate))
    project.run("spawn", "b", "go")
    project.run("tell", "b", "<late>")
    gate.set()
    assert codes(project.wait(code=1)[0]) == ["message_waits"]
    assert "message_waits" not in project.run(*again).stderr
    assert codes(project.wait()[0]) == warned
    project.ask("b", "more")
    assert model.requests[-1].history.count("<late>") == 1
