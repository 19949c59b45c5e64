"""Whether the cost grows with history, a transcript, an answer, or a crowd."""

import json
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import psutil

from benchmarks.rig import NEVER_RECYCLE, PROGRAM, Rig, Row, ratio_row, until
from benchmarks.stand_ins import (
    backdate,
    copy_past_turn,
    pad,
    transcript_of,
    use_long_answer,
    use_stand_in,
)
from bridge.testing import Reply

_CROWD, _CAP = 50, 5


def history(rig: Rig) -> Iterator[Row]:
    rig = rig.with_rounds(at_most=15)
    use_stand_in(rig)
    for at in ("few", "many"):
        for _ in range(10):
            rig.bridge("ask", "critic", "again", *NEVER_RECYCLE, at=at)
        rig.come_to_rest(at)
    copy_past_turn(rig.project("many"), "critic", 10_000, with_files=True)
    for what, args in {"status": [], "resume": ["critic", "again", "--wait"]}.items():
        times = rig.race({at: partial(rig.bridge, what, *args, at=at) for at in ("few", "many")})
        yield ratio_row(f"`{what}` with 10,000 past turns, over 10", times["many"], times["few"])


def views(rig: Rig) -> Iterator[Row]:
    rig = rig.with_rounds(at_most=15)
    use_stand_in(rig)
    sizes = {"long": 10_000, "longer": 100_000}
    for at, total in sizes.items():
        rig.bridge("ask", "critic", "again", *NEVER_RECYCLE, at=at)
        rig.come_to_rest(at)
        copy_past_turn(rig.project(at), "critic", total, with_files=False)
        backdate(rig.project(at), days=30)
        for _ in range(10):
            rig.bridge("ask", "tester", "last night", *NEVER_RECYCLE, at=at)
        rig.come_to_rest(at)
    for args in (["status"], ["history", "--since", "12h"]):
        times = rig.race({at: partial(rig.bridge, *args, at=at) for at in sizes})
        what = f"`{' '.join(args)}` with 100,000 past turns, over 10,000"
        yield ratio_row(what, times["longer"], times["long"])


def transcript(rig: Rig) -> Iterator[Row]:
    rig = rig.with_rounds(at_most=15)
    use_stand_in(rig)
    sizes = {"small": 5, "large": 500}
    padding = (rig.home / "whole-turn").read_bytes()
    for name, megabytes in sizes.items():
        turn = json.loads(rig.bridge("ask", name, "first", "--json", *NEVER_RECYCLE))
        pad(transcript_of(rig, turn["session_id"]), padding, megabytes)
    times = rig.race(
        {name: partial(rig.bridge, "resume", name, "again", "--wait") for name in sizes}
    )
    what = "with a transcript of 500 MB, over 5 MB"
    yield ratio_row(f"The bridge's work on a turn, {what}", times["large"], times["small"])

    for name in sizes:
        rig.bridge("resume", name, "hang")
    until(lambda: {handle["activity"] for handle in rig.handles()} == {"waiting_on_model"})
    times = rig.race({name: partial(rig.bridge, "why", name) for name in sizes})
    yield ratio_row(f"`why`, {what}", times["large"], times["small"])


def result(rig: Rig) -> Iterator[Row]:
    """The peak is sampled, so it may miss a moment."""
    answer = use_long_answer(rig, 50)
    rig.bridge("spawn", "critic", "first")
    runner, peak = psutil.Process(until(lambda: rig.handles()[0]["runner_pid"])), 0
    with suppress(psutil.Error):
        while size := runner.memory_info().rss:
            peak = max(peak, size)
    assert rig.bridge("wait", "critic").startswith(answer)
    yield Row("A runner's peak while it reads an answer of 50 MB", f"{peak / 1e6:.0f} MB resident")


def crowd(rig: Rig) -> Iterator[Row]:
    gate = threading.Event()
    rig.api.script = lambda request: Reply(hold=gate)
    callers = [rig.start(PROGRAM, "spawn", f"w{n}", "first") for n in range(_CROWD)]
    errors = sum(
        "error" in caller.communicate()[0] or bool(caller.returncode) for caller in callers
    )
    until(lambda: len(rig.api.requests) >= _CAP and all(h["runner_pid"] for h in rig.handles()))
    waiting = [psutil.Process(h["runner_pid"]) for h in rig.handles() if h["state"] == "queued"]
    size = max(runner.memory_info().rss for runner in waiting) / 1e6
    gate.set()
    done = sum(
        turn["state"] == "done" for turn in json.loads(rig.bridge("wait", "--json"))["turns"]
    )
    errors += sum(bool(log.stat().st_size) for log in rig.project().rglob("runner.log"))
    yield Row(
        f"{_CROWD} handles spawned at once, behind the cap of {_CAP}",
        f"{done} done from {len(rig.api.requests)} requests, {errors} errors; "
        f"the largest of {len(waiting)} waiting runners {size:.1f} MB resident",
    )
