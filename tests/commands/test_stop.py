import os
import signal
import subprocess
import sys

import pytest

from bridge.testing import Reply
from tests.support.scripted_model import HANG
from tests.support.workspace import BASH, alive, kill

pytestmark = pytest.mark.commands_in_process
STUBBORN = """
import os, signal, sys, time
if os.fork(): sys.exit()
os.setsid()
for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP): signal.signal(number, signal.SIG_IGN)
with open("stubborn.pid", "w") as file: file.write(str(os.getpid()))
time.sleep(600)
"""


@pytest.fixture
def daemon(bridge):
    """The shell command that leaves a process of its own session, deaf to all but KILL."""
    bridge.write("stubborn.py", STUBBORN)
    return f"{sys.executable} stubborn.py >/dev/null 2>&1; until test -s stubborn.pid; do :; done"


@pytest.mark.parametrize("command", [["stop", "critic"], ["close", "critic", "--force"]])
def test_no_descendant_lives_and_no_other_process_is_touched(bridge, api, daemon, command):
    api.queue(Reply.bash(f"{daemon}; env -i sh -c 'echo $$ > bare.pid; exec sleep 600'"))
    bridge.run("spawn", "critic", "review", *BASH)
    pids = [bridge.pid_in("stubborn.pid"), bridge.pid_in("bare.pid")]
    pids.append(bridge.in_a_tool("critic")["claude_pid"])
    other = bridge.env | {"PHANES_BRIDGE_INVOCATION": "another"}
    with subprocess.Popen(["sleep", "600"], env=other) as bystander:
        try:
            assert bridge.refusal("close", "critic")["code"] == "turn_unfinished"
            bridge.run(*command)
            assert not any(map(alive, pids))
            assert bystander.poll() is None
        finally:
            bystander.kill()
    turn = bridge.json("result", "critic", code=1)
    assert (turn["state"], turn["error"]["code"]) == ("stopped", "stopped")
    assert turn["usage"]["output_tokens"] == 20


def test_a_timeout_ends_the_turn_and_its_processes_and_retry_can_give_more(bridge, api, gate):
    api.queue(Reply(hold=gate))
    failed = bridge.ask("critic", "review", "--timeout", "1s", code=1)
    assert (failed["state"], failed["error"]["code"]) == ("failed", "timeout")
    bridge.rest()
    gate.set()
    again = bridge.json("retry", "critic", "--timeout", "forever", "--wait")
    assert [turn["state"] for turn in again["turns"]] == ["done"]


def test_a_late_look_does_not_time_out_a_turn_that_has_ended(project, model, gate):
    model.queue(Reply(hold=gate))
    project.run("spawn", "critic", "review")
    project.sql("UPDATE processes SET clock_at = clock_at - 7200")
    gate.set()
    assert project.wait()[0]["state"] == "done"


def test_time_in_the_queue_is_not_held_against_a_turn(project, model):
    model.queue(HANG)
    project.env["PHANES_BRIDGE_MAX_IN_FLIGHT"] = "1"
    project.run("spawn", "first", "slow")
    project.running("first")
    project.run("spawn", "second", "quick", "--timeout", "1m")
    project.sql("UPDATE turns SET queued_at = queued_at - 3600")
    assert "waiting for a slot for 1h" in project.status("second")["verdict"]
    project.run("stop", "first")
    assert project.wait("second")[0]["state"] == "done"
    allowed = project.sql("SELECT allowed_s FROM processes")[-1]
    assert allowed == pytest.approx((60,))


def test_a_worker_that_is_deaf_and_suspended_is_still_stopped(bridge):
    bridge.fake(
        "import signal\nfor s in (2, 15): signal.signal(s, signal.SIG_IGN)\n"
        "open('claude.pid', 'w').write(str(os.getpid())); hang()"
    )
    bridge.run("spawn", "critic", "review")
    pid = bridge.pid_in("claude.pid")
    os.kill(pid, signal.SIGSTOP)
    assert [turn["state"] for turn in bridge.json("stop", "--all")["turns"]] == ["stopped"]
    assert not alive(pid)
    assert bridge.json("stop", "critic") == {"turns": []}


def test_turns_behind_a_stopped_one_stop_and_retry_queues_them_all_again(bridge, api):
    api.queue(Reply.bash("sleep 600"))
    bridge.run("spawn", "critic", "<one>", *BASH)
    bridge.run("resume", "critic", "<two>")
    bridge.in_a_tool("critic")
    assert [turn["state"] for turn in bridge.json("stop", "critic")["turns"]] == ["stopped"] * 2
    assert bridge.wait() == []

    again = bridge.json("retry", "critic", "--wait")["turns"]
    assert [(turn["turn"], turn["state"]) for turn in again] == [(1, "done"), (2, "done")]
    first, second = (request.prompt for request in api.requests[1:])
    assert "You were interrupted" in first
    assert "<one>" in first
    assert "You were interrupted" not in second
    assert bridge.status("critic")["resumes"] == 1
    assert bridge.refusal("retry", "critic")["code"] == "nothing_to_retry"


@pytest.mark.parametrize("keep", [False, True])
def test_a_background_service_outlives_a_good_turn_only_by_the_setting(bridge, api, daemon, keep):
    api.queue(Reply.bash(daemon))
    bridge.ask("critic", "serve", *BASH, env={"PHANES_BRIDGE_KEEP_BACKGROUND": str(keep)})
    pid = bridge.pid_in("stubborn.pid")
    survived = alive(pid)
    kill(*[pid] * survived)
    assert survived == keep


def test_a_background_service_never_outlives_a_failed_turn(bridge, api, daemon):
    api.queue(Reply.bash(daemon), Reply(status=401))
    bridge.ask("critic", "serve", *BASH, env={"PHANES_BRIDGE_KEEP_BACKGROUND": "true"}, code=1)
    assert not alive(bridge.pid_in("stubborn.pid"))


def test_a_worker_stopped_while_its_subagent_works_has_not_answered(bridge, api, gate):
    def delegate(request):
        if "<main>" not in request.history:
            return Reply(hold=gate)
        call = {"description": "dig", "prompt": "dig", "run_in_background": True}
        return "I have started it." if request.after_tool else Reply(tool="Agent", tool_input=call)

    api.script = delegate
    bridge.run("spawn", "critic", "<main>")
    bridge.why("critic", "waiting_on_background_task")
    assert [turn["state"] for turn in bridge.json("stop", "critic")["turns"]] == ["stopped"]


def test_an_answer_printed_before_the_stop_stands(bridge):
    bridge.fake(
        "import signal; signal.signal(signal.SIGINT, signal.SIG_DFL)\n"
        "result('kept'); time.sleep(0.2); open('claude.pid', 'w').write(str(os.getpid())); hang()"
    )
    bridge.run("spawn", "critic", "review")
    bridge.pid_in("claude.pid")
    bridge.run("stop", "critic")
    assert bridge.json("result", "critic")["result"] == "kept"
