"""The caller, the runner or claude dies, or something that they need is taken away."""

import json
import os
import sqlite3
import subprocess
import venv
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from bridge.testing import Reply
from tests.support.workspace import BASH, ROOT, alive, kill, until


def test_killing_the_runner_under_a_waiting_ask_still_gives_the_answer(bridge, api, gate):
    api.queue(Reply("the answer", hold=gate))
    with bridge.start("ask", "critic", "review") as caller:
        until(lambda: api.requests)
        first = bridge.status("critic")["runner_pid"]
        kill(first)
        until(lambda: bridge.status("critic")["runner_pid"] not in (None, first))
        gate.set()
        assert caller.communicate()[0] == "the answer\n"
    assert len(api.requests) == 1
    assert "adopted" in bridge.run("logs", "critic").stdout


def test_ps_shows_no_prompt_and_no_inline_secret_once_the_call_has_returned(bridge, api, gate):
    api.queue(Reply(hold=gate))
    settings = json.dumps({"env": {"SERVICE_TOKEN": "private-token"}})
    bridge.run("spawn", "critic", "private prompt", "--", "--settings", settings)
    until(lambda: api.requests)
    status = bridge.status("critic")
    shown = {}
    for pid in bridge.processes():
        with suppress(psutil.NoSuchProcess):
            shown[pid] = " ".join(psutil.Process(pid).cmdline())
    assert {status["runner_pid"], status["claude_pid"]} <= shown.keys()
    assert not [line for line in shown.values() if "private prompt" in line or "-token" in line]


@pytest.mark.commands_in_process
def test_a_call_that_needs_no_runner_keeps_none_while_it_waits(bridge):
    bridge.fake("hang()")
    bridge.run("spawn", "critic", "one")
    status = bridge.running("critic")
    with bridge.start("ask", "critic", "two") as caller:
        until(lambda: bridge.status("critic")["unfinished_turns"] == 2)
        needed = {caller.pid, status["runner_pid"], status["claude_pid"]}
        until(lambda: set(bridge.processes()) == needed)
        bridge.run("stop", "critic")
        caller.communicate()
    assert caller.returncode == 1


@pytest.mark.commands_in_process
def test_looking_settles_what_has_ended_but_launches_nothing(bridge, api, gate):
    api.queue(Reply("one", hold=gate))
    bridge.run("spawn", "critic", "one")
    until(lambda: api.requests)
    bridge.run("resume", "critic", "two")
    kill(bridge.status("critic")["runner_pid"])
    orphan = bridge.status("critic")
    assert (orphan["state"], orphan["runner_pid"]) == ("running", None)

    gate.set()
    until(lambda: not alive(orphan["claude_pid"]))
    assert bridge.status("critic")["state"] == "queued"
    assert bridge.json("result", "critic#1")["result"] == "one"
    assert bridge.json("why", "critic")["next_steps"][0] == "phanes-bridge wait critic#2"
    assert (len(api.requests), bridge.processes()) == (1, [])
    assert bridge.wait("critic")[0]["state"] == "done"


@pytest.mark.commands_in_process
def test_killing_claude_in_a_tool_call_leaves_nothing_and_counts_its_tokens(bridge, api):
    first = bridge.ask("critic", "one", *BASH)
    api.queue(Reply.bash("echo $$ > tool.pid; sleep 600"))
    bridge.run("resume", "critic", "two")
    tool = bridge.pid_in("tool.pid")
    bridge.why("critic", "running_tool")
    kill(bridge.status("critic")["claude_pid"])

    (killed,) = bridge.wait("critic", code=1)
    assert (killed["error"]["code"], killed["cost_usd"]) == ("no_result", None)
    assert killed["usage"] == first["usage"]
    assert not alive(tool)
    after = bridge.ask("critic", "three")
    assert (after["session_id"], after["cost_usd"]) == (first["session_id"], first["cost_usd"])
    total = bridge.json("usage")
    assert (total["usage"]["output_tokens"], total["unknown_costs"]) == (60, 1)


@pytest.mark.commands_in_process
def test_a_terminated_turn_has_its_cost_from_the_transcript(bridge, api):
    first = bridge.ask("critic", "one", *BASH)
    api.queue(Reply.bash("kill -TERM $CLAUDE_PID; sleep 600"))
    ended = bridge.ask("critic", "two", code=1)
    assert (ended["usage"], ended["cost_usd"]) == (first["usage"], first["cost_usd"])


@pytest.mark.commands_in_process
def test_turns_taken_by_hand_are_not_charged_to_the_next_one(bridge, claude):
    first = bridge.ask("critic", "one")
    by_hand = [claude, "-p", "--resume", first["session_id"], "mine"]
    subprocess.run(by_hand, env=bridge.env, cwd=bridge.root, input="", check=True, timeout=90)
    assert bridge.ask("critic", "two")["cost_usd"] == first["cost_usd"]


@pytest.mark.commands_in_process
@pytest.mark.parametrize("reboot", ["", ", boot = 'an earlier boot'"])
def test_after_all_die_a_reused_pid_is_neither_believed_nor_signalled(bridge, reboot):
    bridge.fake("hang()")
    bridge.run("spawn", "critic", "review")
    until(bridge.fake_calls)
    status = bridge.status("critic")
    kill(status["runner_pid"], status["claude_pid"])
    with subprocess.Popen(["sleep", "600"]) as stranger:
        try:
            with closing(sqlite3.connect(bridge.state / "ledger.db")) as ledger, ledger:
                ledger.execute(f"UPDATE processes SET pid = ?{reboot}", [stranger.pid])
                ledger.execute("UPDATE handles SET runner_pid = ?", [stranger.pid])
            status = bridge.status("critic")
            assert (status["state"], status["runner_pid"], status["claude_pid"]) == (
                "idle",
                None,
                None,
            )
            assert "runner_died" in " ".join(bridge.json("why", "critic")["evidence"])
            bridge.run("stop", "critic")
            assert stranger.poll() is None
        finally:
            stranger.kill()


@pytest.mark.commands_in_process
@pytest.mark.contract
def test_a_deleted_transcript_gives_a_successor_that_knows_the_earlier_answers(bridge, api):
    api.queue("the bug is in auth.py:12")
    first = bridge.ask("critic", "find the bug")
    bridge.transcript(first["session_id"]).unlink()
    second = bridge.ask("critic", "<is it fixed?>")

    assert (second["generation"], second["cost_usd"]) == (2, first["cost_usd"])
    assert "auth.py:12" in api.requests[-1].prompt
    assert api.requests[-1].prompt.count("<is it fixed?>") == 1
    assert "interrupted" not in api.requests[-1].prompt
    digest = bridge.json("digest", "critic")
    assert (digest["reason"], digest["source"]) == ("lost", "ledger")


def replace_in(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    "spoil",
    [Path.unlink, lambda path: replace_in(path, "name: reviewer", "name: other")],
    ids=["deleted", "renamed"],
)
def test_an_agent_file_that_is_gone_never_yields_an_unrestricted_worker(project, model, spoil):
    path = project.agent("reviewer", "tools: Read")
    project.ask("critic", "one", "--agent", "reviewer")
    spoil(path)
    assert project.ask("critic", "two", code=1)["error"]["code"] == "agent_missing"
    project.run("recycle", "critic")
    assert project.json("digest", "critic")["source"] == "ledger"
    assert len(model.requests) == 1

    project.agent("reviewer", "tools: Read")
    project.run("retry", "critic", "--wait")
    assert all("--agent" in request.argv for request in model.requests)


@pytest.mark.commands_in_process
@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: replace_in(path, "For tests.", '"For tests.'),
        lambda path: path.write_text(path.read_text(), encoding="utf-16"),
    ],
    ids=["broken", "utf-16"],
)
def test_an_agent_file_that_claude_drops_never_yields_an_unrestricted_worker(bridge, api, spoil):
    path = bridge.agent("reviewer", "tools: Read")
    bridge.ask("critic", "one", "--agent", "reviewer")
    spoil(path)
    assert bridge.ask("critic", "two", code=1)["error"]["code"] == "agent_missing"
    bridge.run("recycle", "critic")
    assert bridge.json("digest", "critic")["source"] == "ledger"
    assert len(api.requests) == 1

    bridge.agent("reviewer", "tools: Read", "color: red")
    (turn,) = bridge.json("retry", "critic", "--wait")["turns"]
    assert [warning["code"] for warning in turn["warnings"]] == ["agent_changed"]
    assert all("Bash" not in request.tools for request in api.requests)


def test_a_worker_that_says_it_lost_its_agent_is_ended(bridge):
    warning = "This session was running agent 'x', which is no longer available"
    bridge.fake(f"print({json.dumps(warning)}, file=sys.stderr, flush=True); hang()")
    assert bridge.ask("critic", "one", "--agent", "x", code=1)["error"]["code"] == "agent_missing"


@pytest.mark.commands_in_process
def test_the_first_turn_after_a_reboot_is_not_stopped_behind_the_dead_one(bridge, api, gate):
    api.queue(Reply(hold=gate))
    bridge.run("spawn", "critic", "one")
    until(lambda: api.requests)
    status = bridge.status("critic")
    kill(status["runner_pid"], status["claude_pid"])
    assert bridge.ask("critic", "two")["state"] == "done"


def test_hooks_work_when_our_dependencies_are_on_pythonpath_only(bridge, api):
    bare = bridge.home / "bare"
    venv.create(bare, symlinks=True)
    bridge.env["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(Path(psutil.__file__).parents[1])])
    bridge.program = [str(bare / "bin/python"), "-m", "bridge"]
    api.queue(Reply.bash("touch approved"))
    bridge.run("ask", "tester", "go", "--approvals", code=6)
    bridge.run("approve", "tester", "1", "--wait")
    assert (bridge.root / "approved").exists()
