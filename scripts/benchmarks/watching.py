"""What it costs to stay with a worker while it works: the runner, and the hook after each step."""

import statistics
import threading
import time
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import psutil

from benchmarks.rig import Rig, Row, added_row, millis, until
from bridge.testing import Reply, Request

_WATCH_S = 20
_STEPS = 10
_NO_HOOKS = ("--", "--settings", '{"disableAllHooks": true}')


def runner(rig: Rig) -> Iterator[Row]:
    rig.api.queue(Reply(hold=threading.Event()))
    rig.bridge("spawn", "critic", "first")
    until(lambda: rig.api.requests)
    process = psutil.Process(rig.handles()[0]["runner_pid"])
    time.sleep(1)  # for its imports, which are part of the launch
    process.cpu_percent()
    time.sleep(_WATCH_S)
    cpu, size = process.cpu_percent(), process.memory_info().rss / 1e6
    measured = f"{size:.1f} MB resident, {cpu:.2f}% of a core over {_WATCH_S} s"
    yield Row("A runner whose worker waits for the model", measured)


def hook(rig: Rig) -> Iterator[Row]:
    """Time the step hook. A step lasts from one request to the next; a turn gives its median."""
    rig.configure("budget = 1000", "budget")
    steps = rig.with_rounds(at_most=9).compare(
        {
            "off": partial(_step_time, rig, "project", *_NO_HOOKS),
            "on": partial(_step_time, rig, "project"),
            "budget": partial(_step_time, rig, "budget"),
        }
    )
    yield Row("A step that reads a file, with hooks off", millis(steps["off"]))
    yield added_row("What the step hook adds to that", steps["on"], steps["off"])
    yield added_row("What it adds under a `budget`", steps["budget"], steps["off"])


def _step_time(rig: Rig, at: str, *flags: str) -> float:
    file, asked_at = rig.project(at) / "notes.txt", list[float]()
    file.write_text("a line\n" * 100)

    def read_on(request: Request) -> Reply:
        asked_at.append(time.perf_counter())
        if len(asked_at) > _STEPS:
            return Reply()
        return Reply(tool="Read", tool_input={"file_path": str(file), "offset": len(asked_at)})

    rig.api.script = read_on
    rig.bridge("ask", "reader", "first", "--once", "--strict", *flags, at=at)
    rig.api.requests.clear()
    return statistics.median(later - earlier for earlier, later in pairwise(asked_at))
