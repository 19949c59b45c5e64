"""What stands in for `claude` and for a long past, where only the bridge's own work is in question.

The real binary's own time would hide any growth.
"""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from benchmarks.rig import Rig
from bridge.store.columns import column
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger, Transaction
from bridge.store.project import Project
from bridge.store.reader import Row
from bridge.store.rows import TABLES, Invocation, Turn

_STAND_IN = """#!/bin/sh
while test "$1" != --resume && test "$1" != --session-id; do shift; done
transcript="$HOME/.claude/projects/p/$2.jsonl"
if grep -qx hang; then cat "$HOME/open-turn" >> "$transcript"; exec sleep 600; fi
cat "$HOME/whole-turn" >> "$transcript"
echo '{"type": "result", "is_error": false, "result": "ok", "total_cost_usd": 0.01}'
"""


def use_stand_in(rig: Rig) -> None:
    """Replace `claude` with a script that replays one real turn's transcript, and answers."""
    rig.bridge("ask", "real", "first", at="recording")
    recorded = next(rig.home.glob(".claude/projects/*/*.jsonl"))
    lines = recorded.read_text().splitlines(keepends=True)
    asked = max(n for n, line in enumerate(lines) if json.loads(line)["type"] == "api-request")
    (rig.home / "whole-turn").write_text("".join(lines))
    (rig.home / "open-turn").write_text("".join(lines[: asked + 1]))
    (rig.home / ".claude/projects/p").mkdir()
    install(rig, _STAND_IN)


def use_long_answer(rig: Rig, megabytes: int) -> str:
    """Replace `claude` with a script that gives an answer of that size. Returns the answer."""
    line = "a line of an answer\n"
    answer = line * (megabytes * 10**6 // len(line))
    result = {"type": "result", "is_error": False, "result": answer}
    (rig.home / "result").write_text(json.dumps(result))
    install(rig, '#!/bin/sh\nsleep 1; cat "$HOME/result"\n')
    return answer


def transcript_of(rig: Rig, session_id: str) -> Path:
    """Return the path of the transcript that the stand-in writes for a session."""
    return rig.home / f".claude/projects/p/{session_id}.jsonl"


def pad(transcript: Path, entries: bytes, megabytes: int) -> None:
    with transcript.open("ab") as file:
        file.writelines(entries for _ in range(megabytes * 10**6 // len(entries)))


def copy_past_turn(root: Path, name: str, total: int, with_files: bool) -> None:
    """Repeat the last turn up to that number, as if the handle had recycled at every seventh."""
    with Ledger(Project(str(root))) as ledger, ledger.write() as tx:
        handle = tx.named_handle(name)
        files, turn = HandleFiles(tx.project, handle), tx.newest_turn(handle.id)
        generation, invocation = tx.latest_generation(handle.id), tx.last_invocation(turn)
        assert invocation
        numbers = range(turn.number + 1, total + 1)
        its_generation = f"{generation.number} + n / 7"
        _repeat(tx, [generation], range(1, total // 7 + 1), number=f"{generation.number} + n")
        _repeat(tx, [turn], numbers, number="n", generation=its_generation)
        newest = tx.query("SELECT max(id) FROM processes")[0][0]
        its_process = f"{newest - turn.number} + n"
        _repeat(tx, [tx.process_of(invocation)], numbers, turn="n")
        _repeat(
            tx, [invocation], numbers, turn="n", generation=its_generation, process_id=its_process
        )
        _repeat(tx, tx.latest_events(handle.id, 3), numbers, turn="n")
    if with_files:
        for number in numbers:
            _copy_folder(files, turn.number, number)
            os.link(files.report(turn.number), files.report(number))


def backdate(root: Path, days: int) -> None:
    """Move the end of every turn and invocation that far into the past."""
    with Ledger(Project(str(root))) as ledger, ledger.write() as tx:
        for table in (TABLES[Turn], TABLES[Invocation]):
            tx.query(f"UPDATE {table} SET ended_at = ended_at - ?", days * 86_400)


def _repeat(tx: Transaction, rows: Sequence[Row], numbers: range, **changed: str) -> None:
    """Copy the rows once for each number `n`. A changed field is SQL, and may use `n`."""
    kind = type(rows[0])
    fields = [field for field in kind._fields if field != "id"]
    names = ", ".join(map(column, fields))
    values = ", ".join(changed.get(field, column(field)) for field in fields)
    tx.query(
        f"""
        INSERT INTO {TABLES[kind]} ({names})
        SELECT {values} FROM (SELECT value AS n FROM json_each(?)), {TABLES[kind]}
        WHERE id IN (SELECT value FROM json_each(?)) ORDER BY n, id
        """,
        json.dumps(list(numbers)),
        json.dumps([row.id for row in rows]),
    )


def _copy_folder(files: HandleFiles, source: int, target: int) -> None:
    folder, copy = Path(files.prompt(source)).parent, Path(files.prompt(target)).parent
    shutil.copytree(folder, copy, copy_function=os.link)


def install(rig: Rig, script: str) -> None:
    """Have the bridge run this script in place of `claude`."""
    program = rig.home / "stand-in"
    program.write_text(script)
    program.chmod(0o755)
    rig.env["PHANES_BRIDGE_CLAUDE"] = str(program)
