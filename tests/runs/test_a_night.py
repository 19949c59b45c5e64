"""Whole runs, with the real `claude`, real runners and real signals."""

import json
import signal
import subprocess

import pytest

from bridge.testing import Reply
from tests.support.scripted_model import USAGE_LIMIT
from tests.support.task_files import (
    CHECK,
    files_on,
    make_repository,
    real_worker,
    run,
    states,
    subjects,
    write_tasks,
)
from tests.support.workspace import PATIENCE_S, until

# Each of a pair waits for the other's worktree, so that both start from the same commit.
PAIR = 'touch "$HOME/{}"; until test -e "$HOME/{}"; do sleep 0.05; done'
TWELVE = {
    "left": f"$ {PAIR.format('l', 'r')}; echo left > shared\nfix$ echo both > shared",
    "right": f"$ {PAIR.format('r', 'l')}; echo right > shared\nfix$ echo both > shared",
    "first": "$ echo 1 > chain",
    "one": f"$ {PAIR.format('1', '2')}; touch one\nfix$ mv one uno",
    "two": f"$ {PAIR.format('2', '1')}; touch two\nfix$ mv two dos",
    "second": {"prompt": "$ echo 2 >> chain", "after": ["first"]},
    "third": {"prompt": "$ echo 3 >> chain", "after": ["second"]},
    "claims": "$ touch broken\nsay: All tests pass.\nfix$ mv broken mended",
    "weakens": "$ touch feature; echo lax > tests/t\nfix$ git checkout tests",
    "asks": "$ touch half\nsay: BLOCKED: which port?",
    "hopeless": "$ touch broken\nfix$ true",
    "needy": {"prompt": "$ touch needy", "after": ["hopeless"]},
}


def test_twelve_tasks_end_as_they_should_while_you_go_on_working(bridge, api):
    make_repository(bridge, **{"tests/t": "strict\n"})
    write_tasks(bridge, TWELVE, parallel=3, allow=["Bash"], protect=["tests/**"])
    worktrees = []

    def worker(request):
        worktrees.append(len(list(bridge.root.glob(".phanes/worktrees/*/"))))
        return real_worker(request)

    api.script = worker
    with bridge.start("run", "night.toml", "--json") as running:
        until(lambda: api.requests)
        bridge.git("switch", "-qc", "mine")
        bridge.write("broken", "")
        bridge.git("add", "broken")
        bridge.git("commit", "-qm", "Mine")
        bridge.write("shared", "staged\n")
        bridge.git("add", "shared")
        bridge.write("shared", "edited\n")
        mine = bridge.git("status", "--porcelain=v2", "--branch")
        result = json.loads(running.communicate(timeout=3 * PATIENCE_S)[0])

    failed = {"asks": "worker_blocked", "hopeless": "check_failed", "needy": "blocked"}
    assert (running.returncode, states(result)) == (1, dict.fromkeys(TWELVE, "landed") | failed)
    reworks = {task["name"]: task["reworks"] for task in result["tasks"]}
    assert reworks["left"] + reworks["right"] == reworks["one"] + reworks["two"] == 1
    assert (reworks["claims"], reworks["weakens"], reworks["asks"]) == (1, 1, 0)
    assert max(worktrees) <= 3 + 2 + 1  # the two that fail, and one that is being removed
    assert sorted(subjects(bridge)) == sorted(TWELVE.keys() - failed.keys())
    on_branch = {
        name: bridge.git("show", f"bridge/night:{name}") for name in ("shared", "chain", "tests/t")
    }
    assert on_branch == {"shared": "both\n", "chain": "1\n2\n3\n", "tests/t": "strict\n"}
    assert "half" not in files_on(bridge)
    assert bridge.git("status", "--porcelain=v2", "--branch") == mine
    assert (bridge.root / "shared").read_text() == "edited\n"

    clone = bridge.home / "clone"
    bridge.git("clone", "-q", "--no-local", "--branch=bridge/night", bridge.root, clone)
    for commit in bridge.git("rev-list", "HEAD", cwd=clone).split():
        bridge.git("checkout", "-q", commit, cwd=clone)
        subprocess.run(CHECK, shell=True, cwd=clone, env=bridge.env, check=True)


@pytest.mark.commands_in_process
def test_a_request_for_approval_holds_up_only_its_own_task(bridge, api):
    make_repository(bridge)
    tasks = {"asks": "$ touch a", "free": {"prompt": "$ touch b", "allow": ["Bash"]}}
    write_tasks(bridge, tasks, approvals=True, check=None, unchecked=True)
    api.script = real_worker
    result = run(bridge, code=6)
    assert result["states"] == {"asks": "running", "free": "landed"}
    assert [(one["handle"], one["id"]) for one in result["requests"]] == [("night.asks", 1)]
    bridge.run("approve", "night.asks", 1)
    assert run(bridge)["states"] == {"asks": "landed", "free": "landed"}


def test_term_stops_its_workers_and_hup_under_nohup_does_not(bridge, api, gate):
    make_repository(bridge)
    write_tasks(bridge, {"a": "$ touch a"}, allow=["Bash"], check=None, unchecked=True)
    api.script = real_worker
    api.queue(Reply.bash("touch half"), Reply(hold=gate))
    with bridge.start("run", "night.toml", "--json") as running:
        until(lambda: len(api.requests) == 2)
        running.terminate()
        result = json.loads(running.communicate(timeout=PATIENCE_S)[0])
    assert (running.returncode, states(result)) == (1, {"a": "stopped"})
    assert bridge.status("night.a")["runner_pid"] is None
    bridge.rest()

    api.queue(Reply(tool="Bash", tool_input={"command": "touch a"}, hold=gate))
    bridge.program = ["nohup", *bridge.program]
    with bridge.start("run", "night.toml") as running:
        until(lambda: len(api.requests) == 3)
        running.send_signal(signal.SIGHUP)
        gate.set()
        running.communicate(timeout=PATIENCE_S)
    assert (running.returncode, files_on(bridge)) == (0, {"shared", "half", "a"})
    assert len({request.session_id for request in api.requests}) == 1


def test_a_terminal_shows_the_tasks_in_a_table_until_ctrl_c(bridge, api, gate):
    make_repository(bridge)
    write_tasks(bridge, {"a": "go", "b": "go"}, parallel=1, check=None, unchecked=True)
    api.queue(Reply(hold=gate))
    seen = bridge.on_terminal("run", "night.toml", until_seen="1 running, 1 pending")
    assert "HANDLE" in seen
    assert "0 of 2 tasks landed on bridge/night (1 pending, 1 failed)" in seen


@pytest.mark.commands_in_process
def test_a_run_is_repeated_through_each_outage_until_all_has_landed(bridge, api):
    make_repository(bridge, broken="")
    tasks = {"a": "$ touch a", "b": "$ touch b"}
    write_tasks(bridge, tasks, parallel=1, allow=["Bash"])
    assert (run(bridge, code=4)["error"]["code"], api.requests) == ("check_failed", [])
    assert bridge.git("branch", "--list", "bridge/*") == ""
    bridge.git("rm", "-q", "broken")
    bridge.git("commit", "-qm", "Fix the base")

    for outage, code, error in [(USAGE_LIMIT, 5, "usage_limit"), (Reply(status=401), 1, "auth")]:
        api.script = lambda request, outage=outage: outage
        result = run(bridge, code=code)
        assert (result["error"]["code"], result["states"]) == (error, {"a": error, "b": "pending"})

    api.script = lambda request: Reply.bash("touch half")
    write_tasks(bridge, tasks, parallel=1, allow=["Bash"], budget=0.0001)
    result = run(bridge, code=4)
    assert result["states"] == {"a": "budget", "b": "pending"}
    assert "raise `budget` in the task file" in result["hint"]

    api.script, halted = real_worker, len(api.requests) - 1
    api.queue(Reply.bash("touch a"))
    write_tasks(bridge, tasks, parallel=1, allow=["Bash"])
    assert run(bridge)["states"] == {"a": "landed", "b": "landed"}
    assert files_on(bridge) >= {"a", "b"}
    assert api.requests[halted + 1].session_id == api.requests[halted].session_id


@pytest.mark.commands_in_process
def test_a_run_meets_a_second_run_an_edited_file_and_your_use_of_its_branch(bridge, api, gate):
    make_repository(bridge)
    options = {"allow": ["Bash"], "check": None, "unchecked": True}
    write_tasks(bridge, {"a": "$ touch old"}, **options)
    api.script = real_worker
    api.queue(Reply(tool="Bash", tool_input={"command": "touch old"}, hold=gate))
    with bridge.start("run", "night.toml", "--json") as first:
        try:
            until(lambda: api.requests)
            assert run(bridge, code=4)["error"]["code"] == "run_under_way"
            bridge.git("switch", "-q", "bridge/night")
        finally:
            gate.set()
        result = json.loads(first.communicate(timeout=PATIENCE_S)[0])
    assert (first.returncode, result["error"]["code"], subjects(bridge)) == (4, "branch_in_use", [])
    bridge.git("switch", "-q", "-")

    write_tasks(bridge, {"a": "$ mv old new"}, **options)
    assert (run(bridge, code=1)["states"], subjects(bridge)) == ({"a": "prompt_edited"}, [])
    assert run(bridge, "--retry")["states"] == {"a": "landed"}
    assert files_on(bridge) == {"shared", "new"}

    bridge.git("branch", "-D", "bridge/night")
    error = run(bridge, code=4)["error"]
    assert (error["code"], "--name" in error["hint"]) == ("branch_lost", True)
    assert len(api.requests) == 4
