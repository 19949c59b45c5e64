"""The queries by which `run` finds its own row and its tasks, and learns what is new."""

from bridge.store.reader import Reader
from bridge.store.rows import Handle, Run, Turn


def named_run(ledger: Reader, name: str) -> Run | None:
    return ledger.first(Run, "WHERE name = ?", name)


def handles_of(ledger: Reader, run: Run) -> list[Handle]:
    return ledger.select(Handle, "WHERE run_id = ?", run.id)


def handles_of_task(ledger: Reader, run: Run, name: str) -> list[Handle]:
    """Return the handles that a task has had, oldest first."""
    return [handle for handle in ledger.namesakes(name) if handle.run_id == run.id]


def turns_of(ledger: Reader, handle: Handle) -> list[Turn]:
    return ledger.select(Turn, "WHERE handle_id = ? ORDER BY number", handle.id)


def worktrees_in_use(ledger: Reader) -> set[str]:
    found = ledger.query("SELECT worktree FROM handles WHERE worktree IS NOT NULL")
    return {name for (name,) in found}


def last_event_id(ledger: Reader) -> int:
    return int(ledger.query("SELECT coalesce(max(id), 0) FROM events")[0][0])


def with_events_after(ledger: Reader, event_id: int) -> dict[str, int]:
    """Return the id of each name's newest event after that one, the earliest first."""
    sql = (
        "SELECT name, max(events.id) FROM events JOIN handles ON handles.id = handle_id"
        " WHERE events.id > ? GROUP BY name ORDER BY 2"
    )
    return dict(ledger.query(sql, event_id))
