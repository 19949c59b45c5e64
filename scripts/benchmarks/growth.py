"""Single commands on input of ten times the usual size, or far more."""

import json
import statistics
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

from benchmarks.meter import Used, metered
from benchmarks.rig import Rig, Row, until
from benchmarks.stand_ins import (
    copy_past_turn,
    copy_queued_turn,
    pad,
    transcript_of,
    use_long_answer,
    use_stand_in,
)

_RUNS = 3
_BOUND_S = 3
_ANSWER_MB = 200


def queue(rig: Rig) -> Iterator[Row]:
    use_stand_in(rig)
    used, stopping = {}, {}
    for turns in (100, 1000):
        at = f"queue-{turns}"
        rig.bridge("spawn", "critic", "hang", at=at)
        rig.bridge("resume", "critic", "again", at=at)
        copy_queued_turn(rig.project(at), "critic", 1 + turns)
        used[turns] = metered(rig, "wait", "--wait-for", str(_BOUND_S), at=at, code=3)
        assert used[turns].printed.count(b"is still queued") >= turns
        stopping[turns] = metered(rig, "stop", "critic", at=at)
    what, wall_s = f"A bare `wait --wait-for {_BOUND_S}` over 1,000 queued turns", used[1000].wall_s
    yield Row(what, f"returns after {wall_s:.2f} s")
    yield _linear_row("Its CPU time, over that for 100 turns", used[1000].cpu_s, used[100].cpu_s)
    what = "The CPU time of `stop` on 1,000 queued turns, over 100"
    yield _linear_row(what, stopping[1000].cpu_s, stopping[100].cpu_s)


def ledger(rig: Rig) -> Iterator[Row]:
    use_stand_in(rig)
    for turns in (1000, 100_000):
        at = f"past-{turns}"
        rig.bridge("ask", "critic", "first", at=at)
        rig.come_to_rest(at)
        copy_past_turn(rig.project(at), "critic", turns, with_files=False)
    for command in ("usage --json", "logs critic"):
        few, many = (metered(rig, *command.split(), at=at) for at in ("past-1000", "past-100000"))
        assert len(many.printed) > 50 * len(few.printed), "it must print every turn"
        ratio = many.peak_mb / few.peak_mb
        yield Row(
            f"The peak of `{command}` at 100,000 turns, over 1,000",
            f"{ratio:.2f}x; {many.peak_mb:.0f} MB resident, {many.cpu_s:.1f} s of CPU",
        )


def answer(rig: Rig) -> Iterator[Row]:
    size = len(use_long_answer(rig, _ANSWER_MB))
    rig.bridge("ask", "critic", "first", "--max-bytes", "100")
    rig.come_to_rest()
    used = metered(rig, "result", "critic", "--json")
    assert len(json.loads(used.printed)["result"]) == size
    yield Row(
        f"The peak of `result --json` for an answer of {_ANSWER_MB} MB",
        f"{used.peak_mb:.0f} MB resident, {used.cpu_s:.1f} s of CPU",
    )


def tail(rig: Rig) -> Iterator[Row]:
    """The workers are in mid-turn, and the whole of each transcript is that turn's."""
    use_stand_in(rig)
    sizes = {"small": 2, "large": 200}
    for name, megabytes in sizes.items():
        rig.bridge("spawn", name, "hang")
        transcript = transcript_of(rig, until(partial(_session_of, rig, name)))
        until(transcript.exists)
        pad(transcript, _entries_of_a_new_turn(rig), megabytes)

    def cpu_of(name: str) -> float:
        return _median_cpu(lambda: metered(rig, "logs", name, "-n", "20"))

    assert rig.bridge("logs", "large", "-n", "20").count(" worker ") == 20
    large_s, small_s = cpu_of("large"), cpu_of("small")
    yield Row(
        "The CPU time of `logs -n 20` on a transcript of 200 MB, over 2 MB",
        f"{large_s / small_s:.2f}x; {large_s:.2f} s",
    )


def plan(rig: Rig) -> Iterator[Row]:
    def open_batch(files: int) -> Used:
        steps = [
            {"id": s, "phase": "1", "tier": "T2", "files": [f"{s}/{n}.py" for n in range(files)]}
            for s in ("a", "b", "c")
        ]
        at = rig.new_project()
        (rig.project(at) / "plan.json").write_text(json.dumps({"steps": steps}))
        return metered(rig, "batch", "open", "-f", "plan.json", "--size", "3", at=at)

    yield _linear_row(
        "The CPU time of `batch open` on three steps of 10,000 files, over 1,000",
        _median_cpu(lambda: open_batch(10_000)),
        _median_cpu(lambda: open_batch(1000)),
    )


def agents(rig: Rig) -> Iterator[Row]:
    file = rig.project() / ".claude/agents/critic.md"
    file.parent.mkdir(parents=True)

    def check(count: int) -> Used:
        spaces = " " * count
        file.write_text(f"---\nname: critic\ndescription: a{spaces}b\n---\nReview it.\n")
        return metered(rig, "agents", "check")

    yield _linear_row(
        "The CPU time of `agents check` on a run of 50,000 spaces, over 5,000",
        _median_cpu(lambda: check(50_000)),
        _median_cpu(lambda: check(5000)),
    )


def _session_of(rig: Rig, name: str) -> str | None:
    sessions: dict[str, str | None] = {one["handle"]: one["session_id"] for one in rig.handles()}
    return sessions[name]


def _entries_of_a_new_turn(rig: Rig) -> bytes:
    """A timeline leaves out the entries that are older than their invocation."""
    lines = (rig.home / "whole-turn").read_text().splitlines()
    now = {"timestamp": datetime.now(UTC).isoformat()}
    return "".join(json.dumps(json.loads(line) | now) + "\n" for line in lines).encode()


def _median_cpu(run: Callable[[], Used]) -> float:
    return statistics.median(run().cpu_s for _ in range(_RUNS))


def _linear_row(what: str, large_s: float, small_s: float) -> Row:
    """For ten times the input."""
    ratio = large_s / small_s
    return Row(what, f"{ratio:.1f}x; {large_s:.2f} s")
