"""A process is killed at each point where the order of two steps is all that keeps a promise."""

import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

from bridge import Bridge, BridgeError
from bridge.rules.supervision import TAKE_OVER_S
from bridge.runner.start import start_runner
from bridge.testing import Reply
from tests.support.workspace import PROGRAM, alive, kill, until

pytestmark = pytest.mark.commands_in_process
starts_a_caller = pytest.mark.usefixtures("claude")  # this keeps a test out of the fast tier


def crashed(bridge):
    """Wait for the crash, and for everything that it left to come to rest."""
    until((bridge.home / "crashed").exists, "the crash")
    until(lambda: not bridge.processes())


def ledger_is_locked(bridge):
    with closing(sqlite3.connect(bridge.state / "ledger.db", timeout=0)) as ledger:
        try:
            ledger.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False


def run_until_killed(project, point, *args):
    """Run one command of an in-process project as a real process, which dies at that point."""
    env = project.env | project.crash_at(point)
    caller = subprocess.run([PROGRAM, *args], env=env, cwd=project.root, stdin=subprocess.DEVNULL)
    assert caller.returncode == -9


@starts_a_caller
def test_a_caller_that_dies_before_its_commit_leaves_no_turn(project, model):
    project.ask("critic", "one")
    run_until_killed(project, "after:file written", "resume", "critic", "<lost>")
    assert project.ask("critic", "<two>")["turn"] == 2
    assert "<lost>" not in model.requests[-1].history


@starts_a_caller
def test_a_caller_that_dies_before_starting_a_runner_leaves_a_turn_that_runs_once(project, model):
    run_until_killed(project, "before:runner started", "ask", "critic", "review")
    project.sql("UPDATE turns SET queued_at = queued_at - 60")
    assert "no runner" in project.why("critic", "queued")["summary"]
    assert project.ask("critic", "review")["turn"] == 1
    assert len(model.requests) == 1


@starts_a_caller
def test_a_queued_turn_with_no_runner_keeps_nobody_from_a_slot(project):
    project.env["PHANES_BRIDGE_MAX_IN_FLIGHT"] = "1"
    run_until_killed(project, "before:runner started", "spawn", "first", "review")
    assert project.ask("second", "review")["state"] == "done"


def test_a_caller_that_dies_before_printing_has_not_been_delivered(bridge, api):
    env = bridge.crash_at("before:answer printed")
    bridge.run("ask", "critic", "review", env=env, code=-9)
    assert bridge.run("ask", "critic", "review").stdout == "ok\n"
    assert len(api.requests) == 1


def test_a_child_whose_runner_dies_before_the_commit_never_runs(bridge, api):
    bridge.run("spawn", "critic", "one", env=bridge.crash_at("after:process held"))
    crashed(bridge)
    assert api.requests == []
    assert bridge.wait()[0]["state"] == "done"
    assert len(api.requests) == 1


def test_a_committed_invocation_is_settled_and_never_launched_again(bridge, api):
    bridge.run("spawn", "critic", "one", env=bridge.crash_at("before:process released"))
    crashed(bridge)
    assert bridge.wait(code=1)[0]["error"]["code"] == "launch_failed"
    assert api.requests == []
    bridge.run("retry", "critic", "--wait")
    assert "interrupted" not in api.requests[0].prompt


def test_a_worker_inherits_no_lock_and_is_adopted(bridge, api, gate):
    api.queue(Reply(hold=gate))
    bridge.run("spawn", "critic", "one", env=bridge.crash_at("after:process released"))
    until(lambda: api.requests)
    until(lambda: bridge.status("critic")["runner_pid"] is None, "a free lock")
    bridge.run("resume", "critic", "two")
    until(lambda: bridge.status("critic")["runner_pid"])
    gate.set()
    assert [turn["state"] for turn in bridge.wait()] == ["done", "done"]
    assert len(api.requests) == 2


@pytest.mark.parametrize(
    "point",
    [
        "before:invocation settled",
        "before:report published",
        "after:report published",
        "after:generation retired",
        "after:invocation settled",
        "after:digest taken",
    ],
)
def test_an_ending_is_counted_published_and_retired_once_or_not_yet(bridge, api, point):
    api.queue("answer", "what I learned")
    bridge.run("spawn", "critic", "one", "--max-tokens", "100", env=bridge.crash_at(point))
    crashed(bridge)
    turn = bridge.json("result", "critic")
    assert (turn["result"], turn["retired"]) == ("answer", "tokens")
    assert json.loads((bridge.root / turn["report_path"]).read_text()) == turn

    assert bridge.ask("critic", "two")["generation"] == 2
    for part in ("what I learned", "<earlier_request>\none\n", "<last_answer>\nanswer\n"):
        assert part in api.requests[2].prompt
    bridge.run("digest", "critic")
    assert bridge.json("usage")["usage"]["output_tokens"] == 20 * len(api.requests) == 80


@pytest.mark.parametrize("launch", ["digest", "successor"])
@pytest.mark.parametrize(
    "point", ["after:process held", "before:process released", "after:process released"]
)
def test_a_death_at_a_launch_of_a_handoff_loses_none_of_it(bridge, api, launch, point):
    api.queue("answer", "what I learned")
    bridge.ask("critic", "one")
    until(lambda: not bridge.processes())  # the next command must start the runner that dies
    if launch == "digest":
        bridge.run("recycle", "critic", env=bridge.crash_at(point))
        crashed(bridge)
        bridge.run("resume", "critic", "two")
    else:
        bridge.run("recycle", "critic")
        until(lambda: not bridge.processes())
        bridge.run("resume", "critic", "two", env=bridge.crash_at(point))
        crashed(bridge)
    if (launch, point) == ("successor", "before:process released"):
        assert bridge.wait(code=1)[0]["error"]["code"] == "launch_failed"
        bridge.run("retry", "critic")

    assert [turn["generation"] for turn in bridge.wait()] == [2]
    assert len(api.requests) == 3
    for part in ("what I learned", "<earlier_request>\none\n", "<last_answer>\nanswer\n"):
        assert part in api.requests[2].prompt


def test_a_runner_cannot_leave_just_as_a_turn_arrives(bridge):
    # Only once the worker has run is the next release of the lock the runner's own.
    (bridge.home / "crashed").touch()
    bridge.fake("prompt == 'one' and os.unlink(home + '/crashed'); result()")
    bridge.run("spawn", "critic", "one", env=bridge.crash_at("hold:lock released"))
    until((bridge.root / "reports/bridge/critic-1.json").exists)
    until((bridge.home / "crashed").exists, "the runner's leaving")

    assert ledger_is_locked(bridge)
    with bridge.start("resume", "critic", "two") as caller:
        (bridge.home / "released").touch()
        assert caller.wait() == 0
    until((bridge.root / "reports/bridge/critic-2.json").exists, "a runner for the second turn")


def test_a_probe_cannot_scare_off_a_starting_runner(bridge):
    bridge.fake("result()")
    bridge.run("spawn", "critic", "one", env=bridge.crash_at("hold:runner's first step"))
    until((bridge.home / "crashed").exists)
    (bridge.state / "locks/1.lock").touch()  # as an earlier runner leaves it
    # This caller's probe is held with the lock in its hand. It dies, and so starts no runner.
    probing = bridge.crash_at("hold:lock released") | {"HOME": str(bridge.root)}
    with bridge.start("resume", "critic", "two", env=probing) as probe:
        try:
            until((bridge.root / "crashed").exists, "the probe")
            assert ledger_is_locked(bridge)
            (bridge.home / "released").touch()
        finally:
            probe.kill()
    until((bridge.root / "reports/bridge/critic-1.json").exists, "the runner's staying")


@pytest.mark.parametrize("holder", ["dead", "overdue"])
def test_a_runner_that_waits_for_a_slot_recovers_its_holder(bridge, holder):
    bridge.fake("hang() if prompt == 'hang' else result()")
    bridge.env["PHANES_BRIDGE_MAX_IN_FLIGHT"] = "1"
    timeout = "0.1s" if holder == "overdue" else "1h"
    env = bridge.crash_at("after:process released")
    bridge.run("spawn", "first", "hang", "--timeout", timeout, env=env)
    until(bridge.fake_calls)
    pid = bridge.status("first")["claude_pid"]
    bridge.run("spawn", "second", "review")
    if holder == "dead":
        kill(pid)
    until((bridge.root / "reports/bridge/second-1.json").exists, "the second turn's end")
    assert not alive(pid)
    code = bridge.json("result", "first", code=1)["error"]["code"]
    assert code == ("timeout" if holder == "overdue" else "no_result")


def test_a_stop_holds_even_if_its_caller_dies(bridge):
    bridge.fake("hang()")
    bridge.run("spawn", "critic", "review")
    until(bridge.fake_calls)
    pid = bridge.status("critic")["claude_pid"]
    env = bridge.crash_at("before:tree ended")
    bridge.run("stop", "critic", env=env, code=-9)
    bridge.sql(f"UPDATE processes SET aborted_at = aborted_at - {TAKE_OVER_S}")
    assert bridge.wait(code=1)[0]["state"] == "stopped"
    assert not alive(pid)


def test_a_wait_gives_up_on_runners_that_keep_dying(bridge, monkeypatch):
    def start_and_outlive(*args, **options):
        start_runner(*args, **options)
        bridge.rest()

    monkeypatch.setattr("bridge.api.turns.wait.start_runner", start_and_outlive)
    monkeypatch.setattr("bridge.api.turns.wait._CHECK_RUNNERS_S", 0)
    broken = (
        "import sys\nif 'bridge.runner' in sys.orig_argv: sys.modules['bridge.runner.loop'] = None"
    )
    site = bridge.write("site/sitecustomize.py", broken).parent
    env = bridge.crash_at("before:runner started")
    bridge.run("spawn", "critic", "review", env=env, code=-9)
    with pytest.raises(BridgeError, match=r"bridge\.runner\.loop") as raised:
        Bridge(bridge.root, env=bridge.env | {"PYTHONPATH": str(site)}).wait()
    assert (raised.value.code, raised.value.exit_code) == ("runner_failed", 1)
    assert bridge.wait()[0]["state"] == "done"
