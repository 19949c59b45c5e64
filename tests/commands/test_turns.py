import json
import re
import signal
import stat
import subprocess

import psutil
import pytest

from bridge.testing import Reply
from tests.support.workspace import BASH, PROGRAM, kill, until


def test_the_answer_alone_goes_to_stdout_and_one_line_to_stderr(bridge, api):
    api.queue("Looks fine.")
    done = bridge.run("ask", "Critic", "review", "--effort", "high")
    assert done.stdout == "Looks fine.\n"
    line = r"critic#1 done in [\w.]+s, effort high, 120/400k tokens, 0/6 resumes, \$0\.0011\n"
    assert re.fullmatch(line, done.stderr)
    assert len(done.stderr) <= 200


@pytest.mark.commands_in_process
def test_the_session_is_fixed_at_spawn_and_the_result_is_published(bridge, api):
    accepted = bridge.json("spawn", "critic", "review")
    (turn,) = bridge.wait("critic")

    assert (accepted["state"], accepted["result"]) == ("queued", None)
    assert accepted["session_id"] == turn["session_id"] == api.requests[0].session_id
    assert turn["report_path"] == str(bridge.root / "reports/bridge/critic-1.json")
    assert json.loads((bridge.root / turn["report_path"]).read_text()) == turn
    assert bridge.json("result", "critic#1") == turn
    assert json.loads(bridge.run("result", "critic", "--raw").stdout)["type"] == "result"


def test_simultaneous_resumes_all_end_up_in_the_history(bridge, api):
    bridge.ask("critic", "first")
    callers = [bridge.start("resume", "critic", f"<turn {n}>", "--wait") for n in range(5)]
    assert [(caller.communicate()[0], caller.returncode) for caller in callers] == [("ok\n", 0)] * 5
    assert all(api.requests[-1].history.count(f"<turn {n}>") == 1 for n in range(5))


@pytest.mark.commands_in_process
def test_seven_spawns_run_five_at_once_and_the_rest_in_order(bridge):
    bridge.fake("while not os.path.exists(prompt): time.sleep(0.02)\nresult()")
    for n in range(7):
        bridge.run("spawn", f"w{n}", f"go{n}")
        until(lambda n=n: bridge.status(f"w{n}")["runner_pid"])
    until(lambda: len(bridge.fake_calls()) == 5)

    def states():
        return [handle["state"] for handle in bridge.json("status")["handles"]]

    assert states() == ["running"] * 5 + ["queued"] * 2
    bridge.write("go0", "")
    until(lambda: len(bridge.fake_calls()) == 6)
    assert states() == ["idle"] + ["running"] * 5 + ["queued"]
    for n in range(1, 7):
        bridge.write(f"go{n}", "")
    assert [turn["state"] for turn in bridge.wait()] == ["done"] * 7


def test_a_worker_outlives_its_callers_whole_process_tree(bridge, api, gate):
    api.queue(Reply("survived", hold=gate))
    with bridge.start("ask", "critic", "review", start_new_session=True) as caller:
        until(lambda: api.requests)
        kill(caller.pid, *(child.pid for child in psutil.Process(caller.pid).children(True)))
    assert bridge.status("critic")["runner_pid"]
    gate.set()
    assert bridge.run("wait").stdout == "survived\n"
    assert len(api.requests) == 1


def test_command_substitution_of_spawn_returns_while_the_worker_runs(bridge, api, gate):
    api.queue(Reply(hold=gate))
    script = 'out=$("$0" spawn critic review --json 2>&1 3>&1 9>&1); echo "$out"'
    shell = subprocess.run(
        ["sh", "-c", script, PROGRAM],
        env=bridge.env,
        cwd=bridge.root,
        capture_output=True,
        timeout=90,
    )
    assert json.loads(shell.stdout)["turn"] == 1
    assert bridge.running("critic")["state"] == "running"


@pytest.mark.commands_in_process
def test_a_wait_that_runs_out_says_why_and_ends_nothing(bridge, api, gate):
    api.queue(Reply(hold=gate))
    bridge.run("spawn", "critic", "review")
    bridge.why("critic", "waiting_on_model")
    waited = bridge.run("wait", "critic", "--wait-for", "0.1", code=3)

    assert waited.stdout == ""
    assert "critic#1 is still running: waiting on the model" in waited.stderr
    assert "phanes-bridge wait critic#1" in waited.stderr
    assert bridge.json("result", "critic", code=3)["state"] == "running"
    gate.set()
    assert bridge.wait("critic#1")[0]["state"] == "done"


def test_ctrl_c_ends_the_wait_and_not_the_turn(bridge, api, gate):
    api.queue(Reply(hold=gate))
    with bridge.start("ask", "critic", "review") as caller:
        until(lambda: api.requests)
        # A new runner shows that the caller has begun to wait, since only a wait starts one.
        kill(first := bridge.status("critic")["runner_pid"])
        until(lambda: bridge.status("critic")["runner_pid"] not in (None, first))
        caller.send_signal(signal.SIGINT)
        assert "phanes-bridge wait critic#1" in caller.communicate()[1]
    assert caller.returncode == 3
    gate.set()
    assert bridge.wait()[0]["state"] == "done"


def test_ask_joins_an_undelivered_turn_but_not_a_delivered_one(project, model, gate):
    model.queue(Reply(hold=gate))
    assert project.ask("critic", "review", "--wait-for", "0", code=3)["turn"] == 1
    gate.set()
    assert [project.ask("critic", "review")["turn"] for _ in range(2)] == [1, 2]
    assert len(model.requests) == 2


def test_wait_delivers_each_turn_once_and_any_returns_the_first(project, model, gate):
    model.script = lambda request: (
        Reply("slow", hold=gate) if "<slow>" in request.prompt else "fast"
    )
    project.run("spawn", "a", "<slow>")
    project.run("spawn", "b", "<fast>")
    assert [turn["result"] for turn in project.wait("--any")] == ["fast"]
    gate.set()
    assert [turn["result"] for turn in project.wait()] == ["slow"]
    assert project.wait() == []
    assert project.run("wait", "a", "b").stdout == "==> a#1 <==\nslow\n==> b#1 <==\nfast\n"


def test_names_are_refused_while_open_and_run_on_after_closing(project, model):
    project.ask("critic", "one", "--model", "opus")
    assert project.refusal("spawn", "CRITIC", "two")["code"] == "name_in_use"
    assert "--model" in project.refusal("ask", "critic", "two", "--model", "sonnet")["message"]
    project.ask("critic", "two", "--model", "opus", "--max-tokens", "400000", "--timeout", "5m")
    project.run("close", "critic")
    assert project.refusal("resume", "critic", "three")["code"] == "handle_closed"
    assert project.json("status") == {"handles": []}

    again = project.ask("critic", "three")
    assert (again["turn"], again["generation"]) == (3, 2)
    assert "<digest>" not in model.requests[-1].prompt
    assert project.json("result", "critic#1")["generation"] == 1
    assert [h["state"] for h in project.json("status", "--all")["handles"]] == ["closed", "idle"]
    assert len(project.json("usage", "critic")["invocations"]) == 3


def test_a_report_that_the_ledger_does_not_know_is_kept(project):
    project.write("reports/bridge/critic-1.json", "from another clone")
    project.ask("critic", "review")
    assert (project.root / "reports/bridge/critic-1.json.1.bak").read_text() == "from another clone"


@pytest.mark.commands_in_process
def test_a_worker_may_launch_turns_in_another_project_but_not_its_own(bridge, api, gate):
    other = bridge.write("../other/file", "").parent.resolve()
    both = (
        f"phanes-bridge spawn a inner; echo exit $?; phanes-bridge spawn b '<b>' --project {other}"
    )
    api.queue(Reply.bash(both))
    api.script = lambda request: Reply(hold=gate) if "<b>" in request.prompt else "ok"
    bridge.ask("critic", "review", *BASH)

    assert any("exit 4" in request.prompt for request in api.requests)
    gate.set()
    assert bridge.wait("b", "--project", other)[0]["state"] == "done"
    assert "runner_died" not in bridge.run("logs", "b", "--project", other).stdout


def test_the_environment_is_inherited_but_never_stored_and_state_is_private(bridge, api):
    api.queue(Reply.bash("echo ${#MY_TOKEN} $CLAUDE_PID"))
    bridge.ask("critic", "review", *BASH, env={"MY_TOKEN": "hunter2hunter2", "CLAUDE_PID": "-77"})

    assert api.requests[1].prompt.startswith("14 ")
    assert "-77" not in api.requests[1].prompt
    bridge.rest()
    stored = b"".join(path.read_bytes() for path in bridge.root.rglob("*") if path.is_file())
    assert b"hunter2" not in stored
    assert bridge.env["ANTHROPIC_API_KEY"].encode() not in stored
    assert stat.S_IMODE(bridge.state.stat().st_mode) == 0o700
    assert (bridge.state / ".gitignore").read_text() == "*\n"


def test_ask_joins_no_turn_that_the_caller_has_moved_past(project, model):
    model.queue("fix_required", "fixed", "pass")
    project.run("spawn", "critic", "review")
    project.run("resume", "critic", "fix it", "--wait")
    assert project.ask("critic", "review")["result"] == "pass"


def test_an_answer_that_was_deleted_holds_up_no_wait(project):
    project.run("spawn", "critic", "review")
    until(lambda: project.status("critic")["state"] == "idle")
    next(project.state.rglob("answer.txt")).unlink()
    assert [turn["error"]["code"] for turn in project.wait(code=1)] == ["pruned"]
    assert project.wait() == []


def test_a_wait_with_nothing_to_collect_says_so(project):
    waited = project.run("wait")
    assert waited.stdout == ""
    assert "no turn to wait for" in waited.stderr
    assert project.run("wait", "--json").stderr == ""
