"""Close handles that may have a worktree. Only `force` removes one with unmerged work."""

from collections.abc import Mapping
from pathlib import Path

from bridge.model.endings import TurnWarning
from bridge.store.ledger import Ledger
from bridge.store.reader import Reader
from bridge.store.rows import Handle
from bridge.tracking import subagent_worktrees
from bridge.tracking.own_worktrees import remove, saved_warning, unmerged
from bridge.tracking.repositories import worktree_path


def work_left(ledger: Reader, handle: Handle, env: Mapping[str, str]) -> str | None:
    """Describe the unmerged work of the handle, or else that of its subagents."""
    if work := unmerged(ledger.project, handle, env):
        return work
    left = ", ".join(subagent_worktrees.with_unmerged_work(ledger, handle, env))
    return f"a subagent of {handle.name} has unmerged work in {left}" if left else None


def unmerged_among(ledger: Reader, chosen: list[Handle], env: Mapping[str, str]) -> dict[int, str]:
    """Describe the unmerged work of each handle that has some, keyed by the handle's id."""
    with_one = [handle for handle in chosen if handle.worktree]
    if not with_one:
        return {}
    found = {handle.id: work_left(ledger, handle, env) for handle in with_one}
    return {handle_id: words for handle_id, words in found.items() if words}


def guest_turn(ledger: Reader, handle: Handle) -> str | None:
    """Name another handle's unfinished turn that runs inside this handle's worktree, if any."""
    if not handle.worktree:
        return None
    path = worktree_path(ledger.project, handle.worktree)
    for other in ledger.handles():
        is_guest = other.id != handle.id and Path(other.profile.cwd).is_relative_to(path)
        if is_guest and (head := ledger.head(other.id)):
            return f"{other.name}#{head.number}"
    return None


def in_use(ledger: Reader, handle: Handle) -> str | None:
    """Return a message if another handle has an unfinished turn in this handle's worktree."""
    guest = guest_turn(ledger, handle)
    return f"{guest} works in the worktree of {handle.name}" if guest else None


def remove_worktrees(
    ledger: Ledger, closed: list[Handle], env: Mapping[str, str]
) -> list[TurnWarning]:
    """Remove the worktrees of closed, idle handles. The warnings say what was saved."""
    saved = [one for handle in closed if (one := remove(ledger, handle, env, force=False))]
    for one in saved:
        one.tell()
    return list(map(saved_warning, saved))
