"""What the bridge's own processes cost: starting and waking."""

import statistics
import sys
import threading
import time
from collections.abc import Iterator
from itertools import count, pairwise

from benchmarks.rig import NEVER_RECYCLE, PROGRAM, Rig, Row, millis, ratio_row, until
from bridge.claude.transcript.entries import modified
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.system.identity import identify, wait_for_exit
from bridge.testing import Reply

_PHASES = (
    "Python starts and imports, until the turn is accepted",
    "The turn is committed, and the runner takes over, until the launch",
    "`claude` runs, until it prints",
    "`claude` exits, and its files are read",
    "The ending is committed and printed",
)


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
    yield ratio_row("`status`, over that", times["status"], times["base"], 1.5)
    yield ratio_row("`spawn` without waiting, over that", times["spawn"], times["base"], 1.5)


def phases(rig: Rig) -> Iterator[Row]:
    """Where the time of `resume --wait` goes, by the ledger's own timestamps."""
    rig.bridge("ask", "critic", "first", *NEVER_RECYCLE)
    rounds = []
    for _ in range(rig.rounds):
        rig.come_to_rest()
        called = time.time()
        rig.bridge("resume", "critic", "again", "--wait")
        returned = time.time()
        with Ledger(Project(str(rig.project()))) as ledger:
            handle = ledger.named_handle("critic")
            turn = ledger.newest_turn(handle.id)
            run = ledger.last_invocation(turn)
            assert run
            printed = modified(HandleFiles(ledger.project, handle).invocation(run.folder).stdout)
        moments = [called, turn.queued_at, run.started_at, printed, run.ended_at or 0.0, returned]
        rounds.append([later - earlier for earlier, later in pairwise(moments)])
    for what, times in zip(_PHASES, zip(*rounds, strict=True), strict=True):
        yield Row(what, millis(times))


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
    met = statistics.median(delays) <= 0.05
    yield Row(
        "From the exit of `claude` to the waiter's return", millis(delays), "at most 50 ms", met
    )
