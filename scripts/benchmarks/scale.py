"""Whether the cost grows with history, a transcript, an answer, or a crowd.

Where only the bridge's own work is in question, a shell script that answers at once stands in for
`claude`, whose own time would hide any growth.
"""

import json
import shutil
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.rig import NEVER_RECYCLE, PROGRAM, Rig, Row, ratio_row, until
from bridge.claude.command import new_session_id
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.testing import Reply

_STAND_IN = """#!/bin/sh
while test "$1" != --resume && test "$1" != --session-id; do shift; done
transcript="$HOME/.claude/projects/p/$2.jsonl"
if grep -qx hang; then cat "$HOME/open-turn" >> "$transcript"; exec sleep 600; fi
cat "$HOME/whole-turn" >> "$transcript"
echo '{"type": "result", "is_error": false, "result": "ok", "total_cost_usd": 0.01}'
"""
_CROWD, _CAP = 50, 5


def history(rig: Rig) -> Iterator[Row]:
    _use_stand_in(rig)
    for at in ("few", "many"):
        for _ in range(10):
            rig.bridge("ask", "critic", "again", *NEVER_RECYCLE, at=at)
        rig.come_to_rest(at)
    _copy_turns(rig.project("many"), 10_000)
    for what, args in {"status": [], "resume": ["critic", "again", "--wait"]}.items():
        times = rig.race({at: partial(rig.bridge, what, *args, at=at) for at in ("few", "many")})
        yield ratio_row(
            f"`{what}` with 10,000 past turns, over 10", times["many"], times["few"], 1.2
        )


def transcript(rig: Rig) -> Iterator[Row]:
    home, sizes = _use_stand_in(rig), {"small": 5, "large": 500}
    padding = (home / "whole-turn").read_bytes()
    for name, megabytes in sizes.items():
        turn = json.loads(rig.bridge("ask", name, "first", "--json", *NEVER_RECYCLE))
        with (home / f".claude/projects/p/{turn['session_id']}.jsonl").open("ab") as file:
            file.writelines(padding for _ in range(megabytes * 10**6 // len(padding)))
    times = rig.race(
        {name: partial(rig.bridge, "resume", name, "again", "--wait") for name in sizes}
    )
    what = "with a transcript of 500 MB, over 5 MB"
    yield ratio_row(f"The bridge's work on a turn, {what}", times["large"], times["small"], 1.2)

    for name in sizes:
        rig.bridge("resume", name, "hang")
    until(lambda: {handle["activity"] for handle in rig.handles()} == {"waiting_on_model"})
    times = rig.race({name: partial(rig.bridge, "why", name) for name in sizes})
    yield ratio_row(f"`why`, {what}", times["large"], times["small"], 1.2)


def result(rig: Rig) -> Iterator[Row]:
    """The peak is sampled, so it may miss a moment."""
    home = _use_stand_in(rig)
    answer = {"type": "result", "is_error": False, "result": "a line of an answer\n" * 2_500_000}
    (home / "result").write_text(json.dumps(answer))
    (home / "stand-in").write_text('#!/bin/sh\nsleep 1; cat "$HOME/result"\n')
    rig.bridge("spawn", "critic", "first")
    runner, peak = psutil.Process(until(lambda: rig.handles()[0]["runner_pid"])), 0
    with suppress(psutil.Error):
        while size := runner.memory_info().rss:
            peak = max(peak, size)
    assert rig.bridge("wait", "critic").startswith(str(answer["result"]))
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
        "none lost, no error, 20 MB",
        done == len(rig.api.requests) == _CROWD and not errors and size <= 20,
    )


def _use_stand_in(rig: Rig) -> Path:
    """It appends what the real binary wrote for one turn. Returns the home folder."""
    home = Path(rig.env["HOME"])
    rig.bridge("ask", "real", "first", at="recording")
    lines = next(home.glob(".claude/projects/*/*.jsonl")).read_text().splitlines(keepends=True)
    asked = max(n for n, line in enumerate(lines) if json.loads(line)["type"] == "api-request")
    (home / "whole-turn").write_text("".join(lines))
    (home / "open-turn").write_text("".join(lines[: asked + 1]))
    (home / ".claude/projects/p").mkdir()
    (stand_in := home / "stand-in").write_text(_STAND_IN)
    stand_in.chmod(0o755)
    rig.env["PHANES_BRIDGE_CLAUDE"] = str(stand_in)
    return home


def _copy_turns(root: Path, total: int) -> None:
    """Repeat the last turn, rows and files, as if the handle had recycled at every seventh."""
    with Ledger(Project(str(root))) as opened, opened.write() as ledger:
        handle = ledger.named_handle("critic")
        files, turn = HandleFiles(ledger.project, handle), ledger.newest_turn(handle.id)
        generation, events = ledger.latest_generation(handle.id), ledger.latest_events(handle.id, 3)
        invocation, folder = (
            list(ledger.invocations_of(handle.id, 0))[-1],
            Path(files.prompt(turn.number)).parent,
        )
        for number in range(turn.number + 1, total + 1):
            if number % 7 == 0:
                successor = generation._replace(
                    number=generation.number + 1, session_id=new_session_id()
                )
                generation = ledger.insert(successor)
            ledger.insert(turn._replace(number=number, generation=generation.number))
            ledger.insert(invocation._replace(turn=number, generation=generation.number))
            for event in events:
                ledger.insert(event)
            shutil.copytree(folder, Path(files.prompt(number)).parent)
            shutil.copy(files.report(turn.number), files.report(number))
