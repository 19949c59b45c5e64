"""A runner is killed at each step of a checked turn, and a `merge` during its check."""

import signal
from pathlib import Path
from unittest import mock

import psutil
import pytest

from bridge.system import identity
from bridge.testing import Reply
from tests.support.workspace import alive, codes, kill, until

pytestmark = pytest.mark.commands_in_process

# A second copy finds the folder taken.
CHECK = """
mkdir $HOME/running || touch $HOME/two-at-once
touch noise; test -e fixed; result=$?
echo $result >> $HOME/runs; rmdir $HOME/running; exit $result
"""
WAITS = "echo $$ >> $HOME/pids; touch noise; until test -e $HOME/go; do sleep 0.05; done"

STEPS = (
    "after:check made due",
    "after:check prepared",
    "after:check held",
    "before:process released",
    "after:process released",
    "after:check's files put back",
    "after:check concluded",
    "after:process held",  # the rework
    "after:process released",
    "after:check made due",
    "after:command collected",
    "after:check concluded",
)


def test_with_a_kill_at_each_step_no_pass_is_skipped_and_no_rework_is_repeated(bridge, api):
    bridge.repository(**{"a.txt": "a"})
    api.queue("All tests pass.", Reply.bash("touch fixed"), "Now they do.")
    env = bridge.crash_at(",".join(STEPS))
    bridge.run("spawn", "a", "go", "--worktree", "--allow", "Bash", "--check", CHECK, env=env)
    # A `wait` is killed too if it reaches a step while it settles what a runner has left.
    until(lambda: bridge.run("wait", "a", env=env, code=None).returncode != -signal.SIGKILL)
    assert len(list(bridge.home.glob("crashed*"))) == len(STEPS)
    turn = bridge.json("result", "a")
    assert (turn["result"], turn["reworks"]) == ("All tests pass.\n\nNow they do.", 1)
    assert len(api.requests) == 3
    assert (bridge.home / "runs").read_text().split() == ["1", "0"]
    assert [run["exit_code"] for run in turn["checks"] if run["exit_code"] is not None] == [1, 0]
    assert not (bridge.home / "two-at-once").exists()
    assert not Path(bridge.status("a")["cwd"], "noise").exists()
    assert codes(turn) == ["check_wrote"] * 2


def start_check(bridge):
    """Spawn a worker, and kill its runner during the check. Return the pid of the check's shell."""
    bridge.repository(**{"a.txt": "a"})
    bridge.fake("result()")
    bridge.run("spawn", "a", "go", "--worktree", "--check", WAITS)
    shell = bridge.pid_in(bridge.home / "pids")
    kill(bridge.status("a")["runner_pid"])
    return shell


def runs(bridge):
    return len((bridge.home / "pids").read_text().split())


def test_a_new_runner_adopts_a_running_check(bridge):
    shell = start_check(bridge)
    bridge.run("wait", "a", "--wait-for", "0.1", code=3)
    until(lambda: bridge.sql("SELECT 1 FROM events WHERE kind = 'adopted'"), "the adoption")
    assert alive(shell)
    (bridge.home / "go").touch()
    assert (len(bridge.wait()[0]["checks"]), runs(bridge)) == (1, 1)


def test_a_check_that_lost_its_monitor_is_ended_and_run_again_with_no_rework(bridge):
    shell = start_check(bridge)
    kill(psutil.Process(shell).ppid())
    bridge.run("wait", "a", "--wait-for", "0.1", code=3)
    until(lambda: runs(bridge) == 2, "a second run")
    assert not alive(shell)
    (bridge.home / "go").touch()
    assert [run["passed"] for run in bridge.wait()[0]["checks"]] == [False, True]
    assert len(bridge.fake_calls()) == 1


def test_a_due_check_with_no_runner_holds_no_slot_and_can_be_stopped(bridge):
    bridge.env["PHANES_BRIDGE_MAX_IN_FLIGHT"] = "1"
    bridge.fake("result()")
    bridge.run("spawn", "a", "go", "--check", "true", env=bridge.crash_at("after:check prepared"))
    until(lambda: "to be checked, with no runner" in bridge.status("a")["verdict"])
    assert bridge.ask("b", "go")["state"] == "done"
    assert bridge.json("stop", "a")["turns"][0]["state"] == "stopped"


def test_the_check_of_a_killed_merge_is_adopted_and_what_it_wrote_is_not_merged(bridge, api):
    bridge.repository(**{"a.txt": "a"})
    api.queue(Reply.bash("touch work"), "ok")
    bridge.ask("a", "go", "--worktree", "--allow", "Bash")
    bridge.run("set", "a", "--check", WAITS)
    with bridge.start("merge", "a") as first:
        try:
            bridge.pid_in(bridge.home / "pids")
        finally:
            first.kill()
    assert "its merge is checking" in bridge.status("a")["verdict"]
    assert "being checked for a merge" in bridge.run("why", "a").stdout
    assert bridge.refusal("merge", "a", "--no-check", "--force")["code"] == "folder_in_use"
    assert bridge.refusal("undo", "a", "--force")["code"] == "folder_in_use"
    bridge.write("mine", "")
    real_wait = identity.wait_for_exit

    def end_once_awaited(*args):
        (bridge.home / "go").touch()
        return real_wait(*args)

    with mock.patch.object(identity, "wait_for_exit", end_once_awaited):
        merged = bridge.json("merge", "a", "--close")
    assert ([one["path"] for one in merged["changes"]], merged["closed"]) == (["work"], True)
    assert runs(bridge) == 2
    assert Path(merged["saved_for_check"], "files/noise").exists()
