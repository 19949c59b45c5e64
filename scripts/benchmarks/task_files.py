"""What `run` costs: beside a shell script that does the same work, in memory, and as files grow."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count

import psutil

from benchmarks.repositories import make_repository
from benchmarks.rig import PROGRAM, Rig, Row, ratio_row, spread, until
from benchmarks.stand_ins import install
from bridge.testing import Reply, Request

TASKS, PARALLEL, MODEL_S = 20, 3, 2
CHECK = "test -d package0"
_IDLE_S = 20

_SCRIPT = f"""
set -e
git worktree add -q -b night .work/night
seq {TASKS} | xargs -P {PARALLEL} -n 1 sh -ec '
    flock .work/lock git worktree add -q --detach .work/$0 night
    cd .work/$0
    echo "Write task$0.txt" |
        "$PHANES_BRIDGE_CLAUDE" -p --output-format json --permission-mode acceptEdits > ../$0.json
    {CHECK}
    git add -A
    git commit -qm "task $0"
    cd ../night
    flock ../lock sh -ec "
        git merge -q --squash $(git -C ../$0 rev-parse HEAD) && {CHECK} && git commit -qm task$0
        git worktree remove ../$0"'
"""
_STAND_IN = """#!/bin/sh
cat > /dev/null
basename "$PWD" > "package0/$(basename "$PWD")"
echo '{"type": "result", "is_error": false, "result": "ok", "total_cost_usd": 0.01}'
"""
# Each Python process of the bridge adds its own CPU time to a file as it exits.
_COUNT_CPU = """
import atexit, os, time
def note():
    with open(os.environ["HOME"] + "/cpu", "a") as file:
        print(time.process_time(), file=file)
atexit.register(note)
real_exit = os._exit
os._exit = lambda code: (note(), real_exit(code))
"""


def run(rig: Rig) -> Iterator[Row]:
    rig.api.script = _model
    numbers, peaks = count(), []

    def by_script() -> float:
        at = _project(rig, f"script{next(numbers)}", TASKS)
        started = time.perf_counter()
        rig.run("sh", "-c", _SCRIPT, at=at)
        return _checked(rig, at, "night", time.perf_counter() - started)

    def by_bridge(watch_memory: bool = False) -> float:
        at = _project(rig, f"bridge{next(numbers)}", TASKS)
        started = time.perf_counter()
        with rig.start(PROGRAM, "run", "night.toml", at=at) as running:
            while watch_memory and running.poll() is None:
                peaks.append(_resident_mb(rig))
                time.sleep(0.05)
            running.communicate()
        return _checked(rig, at, "bridge/night", time.perf_counter() - started)

    pairs = [(by_script(), by_bridge()) for _ in range(min(rig.rounds, 3))]
    script, bridge = (list(times) for times in zip(*pairs, strict=True))
    yield Row(f"A shell script, {TASKS} tasks at {PARALLEL} a time", spread(script, ".1f", " s"))
    yield ratio_row("`run`, over that", bridge, script)
    by_bridge(watch_memory=True)
    yield Row("The bridge's own processes together, at their peak", f"{max(peaks):.0f} MB resident")


def run_waits(rig: Rig) -> Iterator[Row]:
    install(rig, "#!/bin/sh\nexec sleep 600\n")
    at = _project(rig, "waiting", TASKS)
    with rig.start(PROGRAM, "run", "night.toml", at=at) as running:
        until(lambda: sum(bool(one["claude_pid"]) for one in rig.handles(at)) == PARALLEL)
        process = psutil.Process(running.pid)
        before = sum(process.cpu_times()[:2])
        time.sleep(_IDLE_S)
        share = (sum(process.cpu_times()[:2]) - before) / _IDLE_S
        running.terminate()
        running.communicate()
    yield Row("`run` while it waits", f"{share:.2%} of a core over {_IDLE_S} s")


def run_grows(rig: Rig) -> Iterator[Row]:
    install(rig, _STAND_IN)
    (rig.folder / "site").mkdir()
    (rig.folder / "site/sitecustomize.py").write_text(_COUNT_CPU)
    rig.env["PYTHONPATH"] = str(rig.folder / "site")
    each = {}
    for tasks in (100, 1000):
        at = _project(rig, f"tasks{tasks}", tasks)
        with rig.start(PROGRAM, "run", "night.toml", at=at) as running:
            printed = running.communicate()[0]
        if running.returncode:
            raise RuntimeError(printed[-2000:])
        rig.come_to_rest(at)
        each[tasks] = sum(map(float, (rig.home / "cpu").read_text().split())) / tasks
        (rig.home / "cpu").unlink()
    measured = f"{each[1000] / each[100]:.2f}x; {each[1000] * 1000:.0f} ms"
    yield Row("The bridge's CPU time for each of 1,000 tasks, over each of 100", measured)


def _model(request: Request) -> Reply:
    time.sleep(MODEL_S / 2)  # a task takes two requests
    if request.after_tool:
        return Reply("Done.")
    name = request.prompt.rpartition("Write task")[2].partition(".txt")[0]
    return Reply(tool="Write", tool_input={"file_path": f"task{name}.txt", "content": name})


def _project(rig: Rig, at: str, tasks: int) -> str:
    make_repository(rig, at, files=100)
    rig.run("git", "config", "user.name", "benchmark", at=at)
    rig.run("git", "config", "user.email", "benchmark@localhost", at=at)
    top = f'check = "{CHECK}"\nparallel = {PARALLEL}\npermission_mode = "acceptEdits"\n'
    listed = (f'[[task]]\nname = "t{n}"\nprompt = "Write task{n}.txt"\n' for n in range(tasks))
    (rig.project(at) / "night.toml").write_text(top + "".join(listed))
    return at


def _checked(rig: Rig, at: str, branch: str, taken_s: float) -> float:
    if (files := rig.run("git", "ls-tree", "--name-only", branch, at=at).count("task")) != TASKS:
        raise RuntimeError(f"{branch} has the files of {files} tasks")
    return taken_s


def _resident_mb(rig: Rig) -> float:
    """Add up `run`, its runners, the monitors of its checks and the hooks of its workers."""
    total = 0
    for pid in psutil.pids():
        with suppress(psutil.Error):
            # `process_iter` would remember a program from before exec.
            process = psutil.Process(pid)
            is_python = os.path.basename(process.exe()).lower().startswith("python")
            if not (is_python and process.environ().get("HOME") == str(rig.home)):
                continue
            # Until its exec, a child shows the memory of its parent once more.
            size, parent = process.memory_info().rss, process.parent()
            if parent and parent.cmdline() != process.cmdline():
                total += size
    return total / 1e6
