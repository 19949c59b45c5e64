"""The events that reach the `notify` command."""

import pytest

from bridge.testing import Reply
from tests.support.workspace import until

pytestmark = pytest.mark.commands_in_process


def test_a_stall_is_told_once(bridge, told):
    bridge.fake("hang()")
    bridge.run("spawn", "b", "go", env={"PHANES_BRIDGE_STALL_AFTER": "0.1"})
    until(told)
    until(lambda: bridge.status("b")["quiet_s"] > 1)
    problem = bridge.json("status", "--check", code=1)["problems"][0]
    assert (problem["kind"], "has been quiet for" in problem["text"]) == ("stalled", True)
    assert [event["kind"] for event in told()] == ["stalled"]


def test_a_request_is_told_as_data_with_only_its_program(bridge, api, told):
    api.queue(Reply.bash("touch hunter2hunter2 '$(touch pwned)'"))
    bridge.ask("b", "go", "--approvals", env={"MY_TOKEN": "hunter2hunter2"}, code=6)
    (event,) = until(told)
    assert event.keys() >= {"id", "at", "kind", "project", "handle", "turn", "text"}
    assert (event["kind"], event["text"]) == ("approval", "b#1 asks to run Bash touch (request 1)")
    assert not (bridge.root / "pwned").exists()


def test_what_a_dead_runner_left_goes_with_the_next(bridge, told):
    bridge.fake("sys.exit() if prompt == 'fail' else result()")
    bridge.run("spawn", "b", "fail", env=bridge.crash_at("after:invocation settled"))
    bridge.rest()
    bridge.wait(code=1)
    (problem,) = bridge.json("status", "--check", code=1)["problems"]
    assert (told(), problem["kind"]) == ([], "unsent")
    bridge.ask("other", "go")
    until(told)
    bridge.rest()
    assert [event["kind"] for event in told()] == ["failed"]
    bridge.run("status", "--check")


def test_a_command_that_hangs_or_fails_holds_up_nothing_and_shows_in_doctor(bridge):
    bridge.fake("result()")
    bridge.env["PHANES_BRIDGE_NOTIFY_ON"] = "done"
    toml = 'notify = "until test -e go; do sleep 0.02; done; exit 7"\nnotify_timeout = "10m"'
    bridge.write(".phanes/bridge.toml", toml)
    assert [bridge.ask("b", prompt)["state"] for prompt in ("one", "two")] == ["done"] * 2
    until(lambda: bridge.run("status", "--check", code=None).returncode == 0)
    bridge.write("go", "")
    bridge.rest()
    assert "it exited 7" in bridge.run("doctor", code=None).stdout
    bridge.write(".phanes/bridge.toml", 'notify = "sleep 600"\nnotify_timeout = 0.1')
    bridge.ask("b", "three")
    bridge.rest()
    assert "did not end within" in bridge.run("doctor", code=None).stdout
