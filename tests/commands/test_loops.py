"""Recognising a worker that repeats the same calls."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.claude.transcript.progress import Progress, read_progress
from bridge.rules.loops import Repeats, Step
from bridge.testing import Reply
from tests.support.workspace import BASH, kill, until

pytestmark = pytest.mark.commands_in_process

FAILING = Reply.bash("echo no such target; false")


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
    bridge.write(".claude/settings.json", json.dumps({"env": {"DB_PASSWORD": "Bash `make`"}}))
    bridge.run("spawn", "b", "go", env=env)
    until(lambda: any("***" in one.read_text() for one in bridge.state.rglob("progress.json")))
    kill(bridge.status("b")["runner_pid"])
    bridge.write("go", "")
    assert bridge.wait(code=1, env=env)[0]["error"]["message"].startswith("it ran *** ")


def test_a_failing_run_of_real_pytest_is_a_loop_and_why_shows_its_end(bridge, api, gate):
    bridge.write("test_it.py", "def test_it():\n    assert object() == 'the cause'")
    run = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
    api.queue(*[Reply.bash(run)] * 5, Reply(hold=gate))
    bridge.run("spawn", "b", "go", *BASH)
    why = bridge.why("b", "looping")
    assert "1 failed in" in why["tool_output"].splitlines()[-1]
    assert "1 failed in" in why["evidence"][0]
    assert bridge.run("status").stdout.startswith("b looping")
    assert bridge.status("b")["state"] == "running"


def test_a_worker_that_edits_between_equal_failures_is_no_loop(tmp_path):
    steps = [
        step
        for number in range(8)
        for step in [(f"sed -i s/x/{number}s/ a.py", ""), ("pytest", f"1 failed in 0.{number}s")]
    ]
    assert most_repeating(transcript_of(tmp_path / "s.jsonl", steps)).repeats.rounds == 1
