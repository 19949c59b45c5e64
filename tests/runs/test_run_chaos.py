"""Kills `run`, runners, workers and checks at random, and repeats the command until it ends.

A shell script stands in for `claude`, so that many tasks fit in little time. For the long run:

    CHAOS_TASKS=1000 .venv/bin/pytest -s tests/runs/test_run_chaos.py
"""

import json
import os
import random
import subprocess
from collections import Counter
from contextlib import suppress

import psutil

from tests.support.task_files import files_on, make_repository, states, subjects, write_tasks

TASKS = int(os.environ.get("CHAOS_TASKS", "5"))

# Every fourth task first claims work that fails the check. Every fifth adds a line to one file, so
# those conflict when they overlap.
WORKER = r"""#!/bin/sh
task=$(basename "$PWD" | sed 's/night.t\([0-9]*\)-.*/\1/')
prompt=$(cat)
sleep 0.2
mkdir -p done
if test $((task % 4)) = 1 && ! test -e "done/$task"; then touch broken; else rm -f broken; fi
echo "$task" > "done/$task"
sed '/^[<=>]\{7\}/d' shared > "$HOME/shared$task" && mv "$HOME/shared$task" shared
if test $((task % 5)) = 0; then grep -qx "$task" shared || echo "$task" >> shared; fi
echo '{"type": "result", "is_error": false, "result": "ok", "total_cost_usd": 0.01}'
"""
PASSES = "! test -e broken && ! grep -q '^<<<<<<<' shared"
KINDS = {"worker": "stand-in", "check": "import monitor", "runner": "bridge.runner"}


def kill_one(bridge, running, dice):
    """Kill one process of a random kind, or now and then all of them. Return their kinds."""
    victims = [("run", running)]
    for pid in bridge.processes():
        with suppress(psutil.Error, ProcessLookupError):
            process = psutil.Process(pid)
            line = " ".join(process.cmdline())
            kind = "check" if PASSES in line else next((k for k in KINDS if KINDS[k] in line), None)
            # A shell's child looks like the shell until it starts its program. To kill that child
            # would make the script do wrong work, and report success.
            if kind == "runner" or (kind and os.getsid(pid) == pid):
                victims.append((kind, process))
    if dice.random() > 0.05:
        (kind,) = dice.choices(["run", "runner", "worker", "check"], [1, 2, 4, 4])
        of_kind = [one for one in victims if one[0] == kind]
        victims = dice.sample(of_kind, min(1, len(of_kind)))
    for _, process in victims:
        with suppress(psutil.Error):
            process.kill()
    return [kind for kind, _ in victims]


def landed(bridge):
    return int(bridge.git("rev-list", "--count", "--branches=bridge", "^HEAD"))


def test_every_task_lands_once_whatever_is_killed(bridge):
    make_repository(bridge)
    (worker := bridge.home / "stand-in").write_text(WORKER)
    worker.chmod(0o755)
    bridge.env["PHANES_BRIDGE_CLAUDE"] = str(worker)
    tasks = {
        f"t{n}": {"prompt": "go", "after": [f"t{n - 1}"] if n % 7 == 3 else []}
        for n in range(TASKS)
    }
    write_tasks(bridge, tasks, check=f"sleep 0.1; {PASSES}", parallel=3, reworks=20)
    dice, kills, calls, code = random.Random(26), Counter(), 0, None
    printed = bridge.home / "printed"

    while code != 0:
        calls += 1
        assert calls < 20 + 2 * TASKS, printed.read_text()
        with (
            printed.open("w") as file,
            bridge.start(
                "run", "night.toml", "--json", stdout=file, stderr=subprocess.DEVNULL
            ) as running,
        ):
            while running.poll() is None:
                try:
                    running.wait(dice.uniform(0.05, 0.6))
                except subprocess.TimeoutExpired:
                    if kills.total() < 5 + landed(bridge):  # so they are spread over the run
                        kills.update(kill_one(bridge, running, dice))
        code = running.returncode
        assert "internal" not in printed.read_text()

    result = json.loads(printed.read_text())
    assert states(result) == dict.fromkeys(tasks, "landed")
    assert sorted(subjects(bridge)) == sorted(tasks)
    assert files_on(bridge) == {"shared", *(f"done/{n}" for n in range(TASKS))}
    lines = bridge.git("show", "bridge/night:shared").split()
    assert sorted(lines) == sorted(["first", *map(str, range(0, TASKS, 5))])
    bridge.rest()
    assert len(bridge.git("worktree", "list").splitlines()) == 1
    assert not list(bridge.root.glob(".phanes/worktrees/*/"))
    assert bridge.json("status")["handles"] == []
    assert bridge.sql("SELECT count(*) FROM handles WHERE run_id") == [(TASKS,)], "one start each"
    for commit in bridge.git("rev-list", "bridge/night").split():
        bridge.git("checkout", "-q", commit)
        subprocess.run(PASSES, shell=True, cwd=bridge.root, env=bridge.env, check=True)
    reworks = sum(task["reworks"] for task in result["tasks"])
    print({"tasks": TASKS, "calls": calls, "reworks": reworks, "kills": dict(kills)})
