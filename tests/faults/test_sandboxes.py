"""A command runs in another pid namespace, or in Claude Code's Bash sandbox."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from bridge.testing import Reply
from tests.support.workspace import alive, can_unshare, kill, until

ELSEWHERE = ["unshare", "--mount", "--pid", "--fork", "--mount-proc"]


@pytest.fixture
def scratch():
    """Not /dev/shm, since the sandbox has a /dev of its own."""
    return "/tmp"


@pytest.mark.skipif(not can_unshare(), reason="it needs a pid namespace")
def test_from_another_pid_namespace_status_is_true_and_stop_waits(bridge):
    bridge.fake("hang()")
    for name in ("critic", "orphan"):
        bridge.run("spawn", name, "review")
    until(lambda: len(bridge.fake_calls()) == 2)
    status, orphan = bridge.json("status")["handles"]
    kill(orphan["runner_pid"])
    inside = bridge.at(bridge.root)
    inside.program = [*ELSEWHERE, *bridge.program]

    assert [(h["state"], "exited" in h["verdict"]) for h in inside.json("status")["handles"]] == [
        ("running", False)
    ] * 2
    assert inside.json("stop", "critic")["turns"][0]["state"] == "stopped"
    assert not alive(status["claude_pid"])
    assert inside.refusal("stop", "orphan", code=1)["code"] == "still_alive"


@pytest.mark.parametrize("exempt", [False, True])
def test_claude_codes_bash_sandbox_is_named_with_the_setting_that_exempts(
    bridge, api, claude, exempt
):
    if sys.platform == "linux" and not (
        shutil.which("bwrap") and shutil.which("socat") and can_unshare()
    ):
        assert (
            bridge.refusal("spawn", "a", "p", env={"SANDBOX_RUNTIME": "1"})["code"] == "sandboxed"
        )
        return
    sandbox = {"enabled": True, "excludedCommands": ["phanes-bridge:*"] * exempt}
    bridge.write(".claude/settings.json", {"sandbox": sandbox})
    api.queue(Reply.bash("phanes-bridge ask critic review"))
    orchestrator = [claude, "-p", "go", "--allowedTools", "Bash"]
    subprocess.run(orchestrator, env=bridge.env, cwd=bridge.root, input=b"", timeout=90, check=True)
    told = api.requests[-1].prompt
    assert ("critic#1 done" in told, json.dumps(["phanes-bridge:*"]) in told) == (
        exempt,
        not exempt,
    )


def test_a_visible_caller_outside_the_sandbox_is_refused_as_on_macos(bridge):
    bridge.fake("result()")
    inside = {"SANDBOX_RUNTIME": "1", "CLAUDE_PID": str(os.getpid())}
    assert bridge.refusal("ask", "a", "p", env=inside)["code"] == "sandboxed"

    bridge.program = ["sh", "-c", 'CLAUDE_PID=$$ "$@"; exit $?', "sh", *bridge.program]
    assert bridge.ask("a", "p", env={"SANDBOX_RUNTIME": "1"})["state"] == "done"


def test_with_the_exemption_in_place_the_hint_is_that_the_command_must_stand_alone(project):
    below = project.write("src/x", "").parent
    inside = {"env": {"SANDBOX_RUNTIME": "1"}, "cwd": below}
    assert "excludedCommands" in project.refusal("ask", "a", "p", **inside)["hint"]
    project.write(".claude/settings.json", {"sandbox": {"excludedCommands": ["phanes-bridge:*"]}})
    hint = project.refusal("ask", "a", "p", **inside)["hint"]
    assert ("must stand alone" in hint, "excludedCommands" in hint) == (True, False)
