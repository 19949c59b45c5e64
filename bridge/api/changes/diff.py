"""`diff`: show what a turn changed, or a worktree's unmerged work."""

import os
from typing import Any, NamedTuple

from bridge.api.turns.find import find_turn
from bridge.callers.caller import Caller
from bridge.git import changes, worktrees
from bridge.git.locate import Site
from bridge.git.snapshot_store import is_stored
from bridge.model.changes import Change
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.errors import Refused, StillRunning
from bridge.model.hints import advise, to_run
from bridge.runner.open_ledger import open_ledger
from bridge.store.rows import Handle, Turn
from bridge.tracking.repositories import (
    as_refusal,
    project_site,
    repository_of,
    tree_site,
    worktree_path,
)
from bridge.util.values import plain


class Diff(NamedTuple):
    handle: str
    turn: int | None
    """The turn's number, or None if the diff shows a worktree's unmerged work."""
    changes: list[Change]
    patch: str
    """The patch, or with `stat` a summary. Bytes that are not UTF-8 are surrogate escapes."""
    skipped: list[str]
    """The changed paths that no patch can hold, such as large files and nested repositories."""

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


def diff(caller: Caller, reference: str, stat: bool) -> Diff:
    with open_ledger(caller.project) as ledger, as_refusal(f"show the changes of {reference}"):
        turn = find_turn(ledger, reference)
        handle = ledger.handle(turn.handle_id)
        site, span, number = project_site(ledger.project, handle, caller.env), turn.snapshots, None
        if handle.worktree and "#" not in reference:
            path = worktree_path(ledger.project, handle.worktree)
            site, span = worktrees.site_of(site, path), worktrees.unmerged(site, path)
        else:
            number = turn.number
            if not changes_of(caller, handle, turn):
                return Diff(handle.name, number, [], "", [])
            site = site_of(caller, handle, turn) or site
        before, after = span
        if stat:
            text = changes.diffstat(site, before, after)
        else:
            text = changes.patch(site, before, after).decode(errors="surrogateescape")
        found = changes.changes(site, before, after)
        uncounted = any(change.added is None for change in found)
        skipped = changes.not_in_patch(site, before, after) if uncounted else []
        return Diff(handle.name, number, found, text, skipped)


def changes_of(caller: Caller, handle: Handle, turn: Turn) -> tuple[Change, ...]:
    """Return an ended turn's changes, or refuse with the reason why they are unknown."""
    ref = f"{handle.name}#{turn.number}"
    if not turn.state.ended:
        raise StillRunning(
            ErrorCode.STILL_RUNNING, f"{ref} is still {turn.state}", to_run("wait", ref)
        )
    if turn.changes and not all(is_stored(caller.project.snapshots, one) for one in turn.snapshots):
        message = f"`gc` has removed the snapshots of {ref}"
        raise Refused(
            ErrorCode.PRUNED, message, advise("{} still lists its files", ["result", ref, "--json"])
        )
    if turn.changes is not None:
        return turn.changes
    causes = [one.message for one in turn.warnings if one.code == WarningCode.CHANGES_UNKNOWN]
    if repository_of(caller.project, handle.profile.cwd, caller.env) is None:
        causes.append("it did not run in a git repository")
    elif not handle.settings.track_changes:
        causes.append("track_changes is off")
    causes.append("git 2.38 or newer was not there to track it, or it is from an earlier release")
    raise Refused(
        ErrorCode.CHANGES_UNKNOWN, f"{ref} has no record of changes: {causes[0]}", to_run("doctor")
    )


def site_of(caller: Caller, handle: Handle, turn: Turn) -> Site | None:
    """Return the site in which the turn ran, or None if that working tree is gone."""
    if turn.tree and os.path.isdir(os.path.join(caller.project.root, turn.tree)):
        return tree_site(caller.project, handle, turn.tree, caller.env)
    return None
