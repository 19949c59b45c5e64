import json
import os
import re
import signal

import pytest

from bridge.testing import Reply
from tests.support.workspace import BASH, until

pytestmark = pytest.mark.commands_in_process

HANG = "echo $$ > tool.pid; exec sleep 600"
A_MINUTE_PASSES = "UPDATE processes SET clock_at = clock_at - 60"


@pytest.mark.contract
def test_a_hung_api(bridge, api, gate):
    api.queue(Reply(hold=gate))
    bridge.run("spawn", "critic", "review")
    until(lambda: api.requests)
    why = bridge.why("critic", "waiting_on_model")

    assert why["summary"].startswith("critic#1 has been waiting on the model for ")
    assert "phanes-bridge stop critic" in why["next_steps"]
    assert why["processes"][0]["pid"] == bridge.status("critic")["claude_pid"]
    assert f"--resume {api.requests[0].session_id}" in why["take_over"]
    assert {"prompt", "stdout", "stderr", "transcript"} <= why["files"].keys()


@pytest.mark.contract
def test_a_hung_tool(bridge, api):
    api.queue(Reply.bash(HANG))
    bridge.run("spawn", "critic", "review", *BASH)
    pid = bridge.pid_in("tool.pid")
    child = f"its child `sleep` (pid {pid}) has used no CPU in the last sample."
    until(lambda: child in bridge.why("critic", "running_tool")["summary"])

    assert f"critic#1 has been running Bash `{HANG}` for " in bridge.run("why", "critic").stdout
    assert f"running Bash `{HANG}`" in bridge.run("status").stdout
    bridge.run("resume", "critic", "next")
    waited = bridge.run("wait", "critic", "--wait-for", "0", code=3)
    assert "queued behind critic#1, which is running Bash" in waited.stderr


def test_a_429_being_retried(bridge, api):
    api.script = lambda request: Reply("slow down", status=429, headers={"retry-after": "59"})
    bridge.run("spawn", "critic", "review", env={"CLAUDE_CODE_MAX_RETRIES": "10"})
    summary = bridge.why("critic", "retrying_api")["summary"]
    assert summary == "critic#1 is retrying the API after 429 slow down (retry 1 of 10)."
    assert "api_error   429 slow down" in bridge.run("logs", "critic").stdout


def test_a_hung_tool_inside_a_subagent(bridge, api):
    call = {"description": "dig", "prompt": "dig", "run_in_background": False}
    api.queue(Reply(tool="Agent", tool_input=call), Reply.bash(HANG))
    bridge.run("spawn", "critic", "review", *BASH)
    bridge.pid_in("tool.pid")
    until(lambda: f"running Bash `{HANG}`" in bridge.why("critic", "running_tool")["summary"])
    assert "in subagent `dig`" in bridge.status("critic")["verdict"]
    assert f"subagent tool        Bash {HANG}" in bridge.run("logs", "critic").stdout


def test_a_background_task_after_the_answer(bridge, api):
    api.queue(Reply.bash(HANG, run_in_background=True), "FINAL")
    bridge.run("spawn", "critic", "review", *BASH)
    pid = bridge.pid_in("tool.pid")
    why = bridge.why("critic", "waiting_on_background_task")
    assert pid in [process["pid"] for process in why["processes"]]


@pytest.mark.parametrize("which", ["claude", "tool"])
def test_a_suspended_process(bridge, api, which):
    api.queue(Reply.bash(HANG))
    bridge.run("spawn", "critic", "review", *BASH)
    pids = {"tool": bridge.pid_in("tool.pid"), "claude": bridge.status("critic")["claude_pid"]}
    bridge.why("critic", "running_tool")
    os.kill(pids[which], signal.SIGSTOP)
    assert bridge.why("critic", "suspended")["next_steps"][0] == f"kill -CONT {pids[which]}"


def test_a_wait_for_a_slot_and_the_order_of_all_busy_handles(project, model, gate):
    model.queue("ok", Reply(hold=gate))
    project.env["PHANES_BRIDGE_MAX_IN_FLIGHT"] = "1"
    project.ask("idle", "review")
    project.run("spawn", "old", "hang")
    project.sql(A_MINUTE_PASSES)
    project.sql("UPDATE invocations SET started_at = started_at - 60")
    os.utime(project.transcript(project.status("old")["session_id"]), (0, 0))
    project.run("spawn", "new", "review")

    assert "number 1 in line; 1 of 1 held by old" in project.why("new", "queued")["summary"]
    assert [why["handle"] for why in project.json("why")["handles"]] == ["old", "new"]


def test_a_digest_request_and_a_slow_start(bridge, api, gate):
    api.queue("answer", Reply(hold=gate))
    bridge.ask("critic", "review", "--max-resumes", "0")
    until(lambda: "request is waiting on the model" in bridge.why("critic", "recycling")["summary"])

    bridge.fake("append(transcript, {'type': 'queue-operation'}); hang()")
    bridge.run("spawn", "slow", "review")
    bridge.running("slow")
    bridge.sql(A_MINUTE_PASSES)
    assert "launched 1m" in bridge.why("slow", "starting")["summary"]


def test_an_idle_handle_explains_its_last_failure(bridge):
    bridge.ask("critic", "review", "--agent", "nobody", code=1)
    why = bridge.json("why", "critic")
    assert why["activity"] == "idle"
    assert "critic#1 failed (agent_missing)" in why["summary"]
    assert "'nobody' not found" in why["stderr"]
    assert "phanes-bridge retry critic" in why["next_steps"][0]


@pytest.mark.parametrize("write", ["", "append(transcript, {'kind': 'novel'}, {'type': 'user'})"])
def test_without_a_known_transcript_it_says_unknown_and_shows_the_processes(bridge, write):
    bridge.fake(f"{write}\nopen('claude.pid', 'w').write(str(os.getpid())); hang()")
    bridge.run("spawn", "critic", "review")
    pid = bridge.pid_in("claude.pid")
    bridge.sql(A_MINUTE_PASSES)
    assert [process["pid"] for process in bridge.why("critic", "unknown")["processes"]] == [pid]
    events = bridge.json("logs", "critic")["events"]
    assert [event["kind"] for event in events] == ["queued", "launched"]


def test_a_line_of_several_mb_is_read(bridge):
    call = "{'type': 'tool_use', 'id': 't', 'name': 'Write', 'input': {'file_path': 'big.txt'}}"
    entry = f"{{'type': 'assistant', 'pad': 'x' * 9_000_000, 'message': {{'content': [{call}]}}}}"
    bridge.fake(f"append(transcript, {entry}, {{'type': 'mode'}}); hang()")
    bridge.run("spawn", "critic", "review")
    assert "running Write `big.txt`" in bridge.why("critic", "running_tool")["summary"]


def test_secrets_in_flags_and_tool_calls_are_masked(bridge, api):
    api.queue(Reply.bash(f"API_TOKEN=typed-s3cret; {HANG}"))
    flags = ["--mcp-config", json.dumps({"mcpServers": {}, "access": "inline-s3cret"})]
    flags += ["--settings", '{"env": {"ACCESS": "settings-s3cret"}}']
    bridge.run("spawn", "critic", "review", *BASH, *flags)
    assert "--mcp-config '***'" in bridge.why("critic", "running_tool")["command"]
    for command in ("why", "logs", "status"):
        assert "s3cret" not in bridge.run(command, "critic").stdout


def test_logs_tell_the_story_in_order_and_follow_it_to_the_end(bridge, api, gate):
    api.queue(Reply.bash("echo hi"), Reply("all good", hold=gate), "the digest")
    bridge.run("spawn", "critic", "look around", "--max-resumes", "0", *BASH)
    with bridge.start("logs", "critic", "--follow") as follower:
        assert follower.stdout.readline()
        gate.set()
        followed = follower.stdout.read()
    assert follower.returncode == 0

    kinds = [event["kind"] for event in bridge.json("logs", "critic")["events"]]
    turn, digest = ["launched", "prompt", "tool", "said"], ["launched", "prompt", "said"]
    assert kinds == ["queued", *turn, "retired", "done", *digest, "recycled"]
    assert sorted(re.findall(r"(?m)^\d\d:\S+ \S+ +(\S+)", followed)) == sorted(kinds)
    assert "generation 1: resumes" in followed


def test_a_hung_tool_is_not_taken_for_a_busy_background_task(bridge, api):
    api.queue(Reply.bash("while :; do :; done", run_in_background=True), Reply.bash(HANG))
    bridge.run("spawn", "critic", "review", *BASH)
    child = f"its child `sleep` (pid {bridge.pid_in('tool.pid')}) has used no CPU"
    until(lambda: child in bridge.why("critic", "running_tool")["summary"])


def test_the_failure_is_explained_and_not_the_turn_behind_it(project, model, gate):
    model.queue(Reply("no such key", status=401, hold=gate))
    project.run("spawn", "critic", "one")
    project.run("resume", "critic", "two")
    gate.set()
    project.wait(code=1)
    assert "critic#1 failed (auth)" in project.json("why", "critic")["summary"]
    assert project.status("critic")["verdict"] == "turn 2 stopped behind turn 1 (auth)"


def test_the_commands_given_can_be_pasted_whole(project):
    denied = ",".join([*(f"Tool{n}" for n in range(50)), "Write"])
    project.ask("critic", "review", "--", "--disallowedTools", denied)
    shown = project.run("why", "critic", "--project", project.root, cwd=project.home).stdout
    assert f"phanes-bridge --project {project.root} logs critic" in shown
    assert shown.endswith(f"--disallowedTools {denied.replace(',', ' ')}\n")


def test_logs_mask_a_secret_of_the_settings_and_show_a_successors_own_prompt(bridge, api):
    api.queue(Reply.bash("echo $DB_PASSWORD; false"), "ok", "a long digest " * 30)
    settings = '{"env": {"DB_PASSWORD": "hunter2hunter2"}}'
    bridge.ask("critic", "one", "--max-resumes", "0", *BASH, "--settings", settings)
    bridge.ask("critic", "the second task")
    shown = bridge.run("logs", "critic").stdout
    assert "tool_error  Exit code 1 ***" in shown
    assert "prompt      the second task" in shown


def test_the_error_that_a_retry_waits_out_is_masked(project, model):
    model.queue(Reply("refused for hunter2hunter2", status=500))
    project.run("spawn", "critic", "review", env={"PHANES_BRIDGE_RETRY_DELAY": "1h"})
    until(lambda: project.status("critic")["verdict"].startswith("retrying in"))
    shown = project.run("status", env={"MY_TOKEN": "hunter2hunter2"}).stdout
    assert "refused for ***" in shown


def test_the_end_of_a_hung_tools_output_and_of_an_error_are_shown(bridge, api):
    api.queue(Reply.bash("seq 500; echo the cause; false"), Reply.bash(f"seq 9000; {HANG}"))
    bridge.run("spawn", "critic", "review", *BASH)
    bridge.pid_in("tool.pid")
    until(lambda: "seq 9000" in bridge.status("critic")["verdict"], "the call in the transcript")
    assert bridge.why("critic", "running_tool")["tool_output"].endswith("8999\n9000")
    assert re.search(r"Exit code 1 .* … .* 500 the cause\n", bridge.run("logs", "critic").stdout)
    for rows in (30, 12):
        screen = bridge.on_terminal("why", "critic", env={"COLUMNS": "80", "LINES": str(rows)})
        assert "critic#1 has been running Bash" in "".join(screen.splitlines()[1 - rows :])
    bridge.run("stop", "critic")
    assert bridge.json("why", "critic")["tool_output"] == ""  # not claude's note to the model


def test_a_pid_or_a_session_id_finds_its_handle_from_any_project(bridge, api):
    api.queue(Reply.bash(HANG))
    bridge.run("spawn", "critic", "review", *BASH)
    tool, status = bridge.pid_in("tool.pid"), bridge.status("critic")
    elsewhere = bridge.at(bridge.write("../other/x", "").parent.resolve())
    for given in (tool, status["claude_pid"], status["runner_pid"], status["session_id"]):
        why = elsewhere.json("why", given)
        assert (why["handle"], why["project"]) == ("critic", str(bridge.root))
        assert f"phanes-bridge --project {bridge.root} stop critic" in why["next_steps"]
    assert bridge.refusal("why", os.getpid(), code=2)["code"] == "unknown_handle"


def test_a_handle_may_be_named_like_a_pid(project):
    project.ask("1", "review")
    assert project.json("why", "1")["handle"] == "1"


@pytest.mark.parametrize(
    ("middle", "approvable"),
    [("x" * 300, True), ("x" * 3000, False), ("API_TOKEN=$(whoami)", False)],
    ids=["long", "too long", "masked"],
)
def test_it_never_suggests_approving_what_it_has_not_shown(bridge, api, middle, approvable):
    command = f"touch a; echo {middle}; touch last"
    api.queue(Reply.bash(command))
    bridge.ask("critic", "review", "--approvals", code=6)
    bridge.run("spawn", "behind", "go", "--with", "critic")
    for flags in (["--brief"], ["--brief", "--json"], []):
        shown = bridge.run("why", "critic", *flags).stdout
        assert (command in shown, "phanes-bridge approve" in shown) == (approvable, approvable)
    assert bridge.run("why", "behind", "--brief").stdout.endswith("phanes-bridge why critic\n")
