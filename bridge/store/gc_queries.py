"""The queries by which `gc` learns which files and snapshots are still needed."""

from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn


def turns_with_snapshots(ledger: Reader) -> list[Turn]:
    """Return the turns that have snapshots, except those of pruned handles, oldest first."""
    not_pruned = "handle_id IN (SELECT id FROM handles WHERE NOT pruned)"
    return ledger.select(Turn, f"WHERE snapshots != '[]' AND {not_pruned} ORDER BY id")


def authors_of_attachments(ledger: Reader) -> set[int]:
    """Return the ids of the handles whose answers are attached to a turn that may yet run."""
    is_open = "handle_id IN (SELECT id FROM handles WHERE closed_at IS NULL)"
    turns = ledger.select(Turn, f"WHERE state != 'done' AND attached != '[]' AND {is_open}")
    attached = {turn_id for turn in turns for turn_id in turn.attached}
    return {ledger.turn_by_id(turn_id).handle_id for turn_id in attached}


def handles_that_may_be_checked(ledger: Reader) -> list[Handle]:
    """Return the handles that are open, or that still have a worktree to merge."""
    return ledger.select(Handle, "WHERE closed_at IS NULL OR worktree NOT NULL")
