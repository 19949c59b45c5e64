"""`worktree_setup` is a supervised process, as `claude` is."""

import psutil
import pytest

from tests.support.workspace import alive, kill, until

pytestmark = pytest.mark.commands_in_process
# It leaves a daemon, and waits until the file `go` exists.
SETUP = """
echo started >> $HOME/runs
(nohup sleep 600 >/dev/null 2>&1 & echo $! > $HOME/daemon.pid)
echo $$ > $HOME/setup.pid
until test -e $HOME/go; do sleep 0.05; done
"""


def start_setup(bridge, *options, then=""):
    """Spawn a worker, and return the pids of its set-up command and of that command's daemon."""
    bridge.repository(**{"a.txt": "a"})
    bridge.fake("result()")
    bridge.env["PHANES_BRIDGE_WORKTREE_SETUP"] = SETUP + then
    bridge.run("spawn", "builder", "build", "--worktree", *options)
    return [bridge.pid_in(bridge.home / name) for name in ("setup.pid", "daemon.pid")]


def runs(bridge):
    return len((bridge.home / "runs").read_text().split())


def test_a_new_runner_adopts_the_setup_and_does_not_run_it_again(bridge):
    pids = start_setup(bridge)
    kill(bridge.status("builder")["runner_pid"])
    assert "running worktree_setup" in bridge.json("why", "builder")["summary"]
    with bridge.start("wait", "builder") as waiter:
        until(lambda: bridge.sql("SELECT 1 FROM events WHERE kind = 'adopted'"), "the adoption")
        assert all(map(alive, pids))
        (bridge.home / "go").touch()
        assert waiter.wait() == 0
    assert (runs(bridge), len(bridge.fake_calls())) == (1, 1)
    assert not any(map(alive, pids))


@pytest.mark.parametrize("command", ["stop builder", "stop builder#1", "close builder --force"])
def test_the_setup_of_a_dead_runner_does_not_outlive_a_stop(bridge, command):
    pids = start_setup(bridge)
    kill(bridge.status("builder")["runner_pid"])
    bridge.run(*command.split())
    assert not any(map(alive, pids))
    assert bridge.json("result", "builder#1", code=1)["state"] == "stopped"
    assert not bridge.fake_calls()


def test_a_setup_that_runs_too_long_ends_with_its_descendants_and_can_be_retried(bridge):
    pids = start_setup(bridge, "--timeout", "1h")
    bridge.sql("UPDATE processes SET clock_at = clock_at - 3600")
    assert "did not end within 1h" in bridge.wait(code=1)[0]["error"]["message"]
    assert not any(map(alive, pids))
    (bridge.home / "go").touch()
    bridge.run("retry", "builder", "--wait")
    assert runs(bridge) == 2


def test_a_setup_that_ends_with_no_runner_has_its_exit_code_and_a_capped_log(bridge):
    bridge.env["SERVICE_TOKEN"] = "a-private-token"
    shell, _ = start_setup(bridge, then="yes | head -c 20000000; echo no $SERVICE_TOKEN; exit 3")
    monitor = psutil.Process(shell).ppid()
    kill(bridge.status("builder")["runner_pid"])
    (bridge.home / "go").touch()
    until(lambda: not alive(monitor))

    message = bridge.json("result", "builder", code=1)["error"]["message"]
    assert "worktree_setup failed: it exited 3" in message
    (log,) = bridge.state.glob("handles/*/turn-1/*/output.log")
    assert log.stat().st_size <= 1024 * 1024
    assert log.read_text().splitlines()[-1].startswith("no ")
    assert "a-private-token" not in message + log.read_text()


def test_a_setup_whose_monitor_is_killed_has_failed_and_leaves_nothing(bridge):
    pids = start_setup(bridge)
    kill(psutil.Process(pids[0]).ppid())
    assert "cut short" in bridge.wait(code=1)[0]["error"]["message"]
    assert not any(map(alive, pids))
