"""Live spend, the project's budget, loops, and being told."""

import asyncio
import json
import os
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge import Activity, AsyncBridge, Bridge
from bridge.claude.transcript.progress import Progress, read_progress
from bridge.cli.commands.top import by_urgency
from bridge.diagnosis.status import HandleStatus
from bridge.rules.loops import Repeats, Step
from bridge.testing import Reply
from tests.support.scripted_model import HANG, Died
from tests.support.workspace import BASH, kill, until

FIVE_CENTS = {"output_tokens": 2466}
FAILING = Reply.bash("echo no such target; false")


@pytest.fixture
def told(bridge):
    """The events that the notify command has had."""
    heard = bridge.home / "heard"
    bridge.env["PHANES_BRIDGE_NOTIFY"] = f"cat >> {heard}"
    return lambda: (
        [json.loads(line) for line in heard.read_text().splitlines()] if heard.exists() else []
    )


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


def test_a_loop_is_named_and_told_once_and_nothing_is_ended(bridge, api, gate, told):
    api.queue(*[FAILING] * 7, Reply(hold=gate))
    bridge.run("spawn", "b", "go", *BASH)
    until(lambda: "7 times" in bridge.status("b")["verdict"])
    why = bridge.json("why", "b")
    assert (why["activity"], why["next_steps"][0].split()[1]) == ("looping", "tell")
    assert "no such target" in why["evidence"][0]
    assert "tokens" in why["evidence"][1]
    assert "b#1 is looping" in bridge.run("doctor", code=None).stdout
    until(told)
    kill(bridge.status("b")["runner_pid"])
    for saved in bridge.state.rglob("progress.json"):
        saved.unlink()
    bridge.wait("--wait-for", "0", code=3)
    until(lambda: list(bridge.state.rglob("progress.json")), "a look by the new runner")
    gate.set()
    assert bridge.wait()[0]["state"] == "done"
    bridge.rest()
    assert [(event["kind"], event["handle"], event["turn"]) for event in told()] == [
        ("looping", "b", 1)
    ]


def test_polling_whose_output_changes_is_no_loop_but_max_repeats_ends_one(bridge, api, gate):
    bridge.env["PHANES_BRIDGE_MAX_REPEATS"] = "5"
    api.queue(*[Reply.bash("echo x >> n; wc -l n")] * 7, "ok")
    bridge.ask("b", "poll", *BASH)
    api.queue(*[FAILING, Reply.bash("pwd")] * 5, Reply(hold=gate))
    assert bridge.ask("b", "loop", code=1)["error"]["code"] == "loop"


@given(st.lists(st.integers(0, 2), max_size=30))
def test_the_rounds_are_those_of_the_longest_repetition_at_the_end(steps):
    repeats = Repeats()
    for step in steps:
        repeats = repeats.after(Step(step, "", ""))

    def repeated(length, times):
        return length * times <= len(steps) and steps[-length * times :] == steps[-length:] * times

    expected = [times for length in (1, 2, 3) for times in range(1, 31) if repeated(length, times)]
    assert repeats.rounds == max(expected, default=1)


def transcript_of(path, steps, second=0):
    """Each step is a command with its result, or with None if it still runs."""
    at, lines = {"timestamp": f"2030-01-01T00:00:{second:02}Z"}, []
    for number, (command, result) in enumerate(steps):
        call = {"type": "tool_use", "id": str(number), "name": "Bash"}
        reply = {"id": str(number), "content": [call | {"input": {"command": command}}]}
        lines.append({"type": "assistant", "message": reply})
        if result is not None:
            outcome = {"type": "tool_result", "tool_use_id": str(number), "content": result}
            lines.append({"type": "user", "message": {"content": [outcome]}})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line | at) + "\n" for line in lines))
    return str(path)


def most_repeating(transcript):
    return read_progress(Progress(), transcript, 0, 0, 0).most_repeating


@pytest.mark.parametrize(("sizes", "rounds"), [([9] * 5, 5), (range(5), 1)])
def test_a_large_result_repeats_although_its_file_is_new(tmp_path, sizes, rounds):
    (tmp_path / "tool-results").mkdir()
    steps = []
    for number, size in enumerate(sizes):
        saved = tmp_path / f"tool-results/b{number}.txt"
        saved.write_text("x" * size)
        steps.append(("make", f"Output too large (1MB). Full output saved to: {saved}\n\nPreview"))
    assert most_repeating(transcript_of(tmp_path / "s.jsonl", steps)).repeats.rounds == rounds


@pytest.mark.parametrize(("second", "rounds"), [(1, 5), (3, 1)], ids=["at work", "cut off"])
def test_a_subagents_loop_is_over_once_the_worker_has_gone_on(tmp_path, second, rounds):
    transcript_of(tmp_path / "s/subagents/a.jsonl", [("make", "no")] * 5, second=2)
    own = transcript_of(tmp_path / "s.jsonl", [("other", None)], second)
    assert most_repeating(own).repeats.rounds == rounds


@pytest.mark.parametrize(("command", "activity"), [("make", "looping"), ("fix", "running_tool")])
def test_a_worker_in_another_call_has_left_its_loop(bridge, command, activity):
    call = {"type": "tool_use", "id": "last", "name": "Bash", "input": {"command": command}}
    entry = {"type": "assistant", "message": {"id": "last", "content": [call]}}
    bridge.fake(f"repeat(5); append(transcript, {entry}); open('pid', 'w').write('1'); hang()")
    bridge.run("spawn", "b", "go")
    bridge.pid_in("pid")
    assert bridge.status("b")["activity"] == activity


def test_a_repeated_call_is_never_cut_inside_a_secret(tmp_path):
    text = "hunter2hunter2 " * 100
    (step,) = most_repeating(transcript_of(tmp_path / "s.jsonl", [(text, text)] * 5)).repeats.cycle
    assert set(f"{step.call} {step.result}".replace("hunter2hunter2", "")) <= set("Bash `…")


def test_a_secret_is_left_out_of_a_loop_and_one_in_a_path_stops_no_counting(bridge):
    bridge.fake("repeat(1)\nwhile not os.path.exists('go'): time.sleep(0.01)\nrepeat(5); hang()")
    env = {"SONAR_PROJECT_KEY": bridge.home.parent.name, "PHANES_BRIDGE_MAX_REPEATS": "5"}
    settings = json.dumps({"env": {"DB_PASSWORD": "Bash `make`"}})
    bridge.run("spawn", "b", "go", "--", "--settings", settings, env=env)
    until(lambda: any("***" in one.read_text() for one in bridge.state.rglob("progress.json")))
    kill(bridge.status("b")["runner_pid"])
    bridge.write("go", "")
    assert bridge.wait(code=1, env=env)[0]["error"]["message"].startswith("it ran *** ")


def test_the_wait_for_a_decision_is_no_silence(bridge, api):
    api.queue(Reply.bash("touch ran; sleep 600"))
    bridge.ask("b", "go", "--approvals", code=6)
    session = bridge.status("b")["session_id"]
    bridge.run("approve", "b", "1")
    until((bridge.root / "ran").exists)
    bridge.in_a_tool("b")
    bridge.sql("UPDATE invocations SET clock_at = clock_at - 1800, started_at = started_at - 1800")
    os.utime(bridge.transcript(session), (0, 0))
    assert bridge.run("status", "--check").stdout == ""


def test_top_puts_what_needs_a_person_first_in_whatever_project():
    blank = HandleStatus(*[None] * len(HandleStatus._fields))
    rows = [
        ("b", "usage_limited", 0),
        ("b", "running_tool", 3600),
        ("b", "running_tool", 5),
        ("b", "idle", None),
        ("a", "running_tool", 5),
    ]
    handles = [blank._replace(project=p, activity=Activity(a), quiet_s=q) for p, a, q in rows]
    assert by_urgency(handles[::-1]) == handles


def test_a_stall_is_told_once(bridge, told):
    bridge.fake("hang()")
    bridge.run("spawn", "b", "go", env={"PHANES_BRIDGE_STALL_AFTER": "0.1"})
    until(told)
    until(lambda: bridge.status("b")["quiet_s"] > 1)
    problem = bridge.json("status", "--check", code=1)["problems"][0]
    assert (problem["kind"], "has been quiet for" in problem["text"]) == ("stalled", True)
    assert [event["kind"] for event in told()] == ["stalled"]


def test_a_request_is_told_as_masked_data(bridge, api, told):
    api.queue(Reply.bash("touch hunter2hunter2 '$(touch pwned)'"))
    bridge.ask("b", "go", "--approvals", env={"MY_TOKEN": "hunter2hunter2"}, code=6)
    (event,) = until(told)
    assert event.keys() >= {"id", "at", "kind", "project", "handle", "turn", "text"}
    assert (event["kind"], "touch *** '$(touch pwned)'" in event["text"]) == ("approval", True)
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


def test_a_tired_reader_sees_a_failure_until_it_is_collected(project, model):
    reset = int(time.time()) + 7200
    model.queue(Reply(f"Claude AI usage limit reached|{reset}", status=429))
    project.run("spawn", "b", "Review the parser")
    project.rest()
    line = project.run("ls").stdout
    assert line.startswith("b failed")
    assert time.strftime("resets at %Y-%m-%dT%H:%M", time.gmtime(reset)) in line
    assert project.status("b")["state"] == "idle"
    brief = project.run("why", "--brief").stdout
    assert (brief.count("\n"), "b#1 failed (usage_limit)" in brief) == (2, True)
    project.run("status", "--check", code=1)
    project.wait(code=5)
    assert project.run("status", "--check").stdout == ""


def test_a_failure_that_a_running_turn_follows_is_not_to_be_retried(project, model):
    model.queue(Died(), HANG)
    project.run("spawn", "b", "go")
    project.rest()
    project.run("resume", "b", "again")
    project.running("b")
    found = project.json("why", "b#1")
    assert found["summary"].startswith("b is running; b#1 failed")
    assert "`phanes-bridge wait b`" in found["next_steps"][0]


def test_status_takes_a_turn_for_its_handle_and_says_so(project):
    project.ask("b", "go")
    shown = project.run("status", "b#1")
    assert (shown.stdout, "why b#1" in shown.stderr) == (project.run("status", "b").stdout, True)
    assert project.refusal("status", "b#9", code=2)["code"] == "unknown_turn"


def test_a_name_that_no_project_has_is_unknown(project):
    project.at(project.write("../other/x", "").parent.resolve()).ask("b", "go")
    project.run("status", "b", "--check", "--all-projects")
    refusal = project.refusal("status", "c", "--check", "--all-projects", code=2)
    assert refusal["code"] == "unknown_handle"


def test_one_command_says_what_happened_in_every_project(project, model):
    model.queue("ok", Died())
    other, broken = (
        project.at(project.write(f"../{name}/x", "").parent.resolve())
        for name in ("b/project", "broken")
    )
    project.ask("a", "Review the parser")
    other.ask("b", "fail here", code=1)
    broken.ask("c", "go")
    project.rest()
    broken.write(".phanes/bridge/ledger.db", "garbage" * 100)

    shown = project.run("history", "--all-projects", "--since", "1h")
    listed = {line.split()[2] for line in shown.stdout.splitlines()}
    assert listed == {f"{project.root}/a#1", f"{other.root}/b#1"}
    assert ("Review the parser" in shown.stdout, "damaged" in shown.stderr) == (True, True)
    assert [
        turn["handle"] for turn in project.json("history", "--all-projects", "--failed")["turns"]
    ] == ["b"]
    assert " project/a#1 " in project.run("history", "a", "--all-projects").stdout
    assert project.json("history", "--since", "2999-01-01") == {"turns": []}
    assert len(project.json("status", "--all-projects")["handles"]) == 2
    project.run("status", "--check", "--all-projects", code=1)


def test_turns_run_where_the_list_of_projects_cannot_be_written(project):
    assert project.ask("b", "go", env={"XDG_STATE_HOME": "/dev/null"})["warnings"] == []


def test_logs_give_the_last_lines_every_handle_and_one_event_a_line(bridge, api):
    api.queue(Reply.bash("true"))
    for name in ("a", "b", "a"):
        bridge.ask(name, "go", *BASH)
    whole = bridge.json("logs", "a")["events"]
    assert bridge.json("logs", "a", "-n", "7")["events"] == whole[-7:]
    events = bridge.json("logs")["events"]
    assert [event["handle"] for event in events if event["kind"] == "done"] == ["a", "b", "a"]
    followed = bridge.run("logs", "--follow", "--json", "-n", "2", "--wait-for", "0.1").stdout
    assert list(map(json.loads, followed.splitlines())) == events[-2:]
    assert bridge.json("logs", "--since", "0")["events"] == []


async def test_events_can_be_followed_from_python(bridge):
    bridge.fake("result()")
    client = AsyncBridge(bridge.root, env=bridge.env)

    async def first_ending():
        async for event in client.events(follow=True):
            if event.kind == "done":
                break
        return event.handle

    listening = asyncio.create_task(first_ending())
    await client.spawn("b", "go")
    kinds = [event.kind for event in Bridge(bridge.root, env=bridge.env).events("b", follow=True)]
    assert (await listening, kinds) == ("b", ["queued", "launched", "done"])
    assert [turn.prompt for turn in await client.history()] == ["go"]
