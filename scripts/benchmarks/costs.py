"""What the bridge's own processes cost: starting and waking."""

import sys
import threading
import time
from collections.abc import Iterator
from itertools import count

from benchmarks.rig import NEVER_RECYCLE, PROGRAM, Rig, Row, millis, ratio_row, until
from bridge.system.identity import identify, wait_for_exit
from bridge.testing import Reply


def startup(rig: Rig) -> Iterator[Row]:
    rig.bridge("ask", "critic", "first")
    numbers = count()

    def tidy() -> None:
        rig.come_to_rest()
        if spawned := [h["handle"] for h in rig.handles() if h["handle"] != "critic"]:
            rig.bridge("close", *spawned)

    times = rig.race(
        {
            "base": lambda: rig.run(sys.executable, "-c", "import click, sqlite3"),
            "status": lambda: rig.bridge("status"),
            "spawn": lambda: rig.bridge("spawn", f"w{next(numbers)}", "first"),
        },
        between=tidy,
    )
    yield Row('`python -c "import click, sqlite3"`', millis(times["base"]))
    yield ratio_row("`status`, over that", times["status"], times["base"])
    yield ratio_row("`spawn` without waiting, over that", times["spawn"], times["base"])


def wake(rig: Rig) -> Iterator[Row]:
    """The reply is held only until the pid of `claude` is known."""
    rig.bridge("ask", "critic", "first", *NEVER_RECYCLE)
    delays = []
    for _ in range(rig.with_rounds(at_most=15).rounds):
        rig.api.queue(Reply(hold=(gate := threading.Event())))
        with rig.start(PROGRAM, "resume", "critic", "again", "--wait") as waiter:
            claude = until(lambda: identify(until(lambda: rig.handles()[0]["claude_pid"])))
            gate.set()
            wait_for_exit(claude, 60, pause_s=0.001)
            exited = time.perf_counter()
            waiter.communicate()
            delays.append(time.perf_counter() - exited)
    yield Row("From the exit of `claude` to the waiter's return", millis(delays))
