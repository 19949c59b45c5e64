"""What it costs to start a command of the bridge."""

import sys
from collections.abc import Iterator
from itertools import count

from benchmarks.rig import Rig, Row, millis, ratio_row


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
