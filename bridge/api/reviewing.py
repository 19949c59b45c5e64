"""`diff` and `undo`: seeing a turn's changes, and taking them back."""

import os
from typing import Any, NamedTuple

from bridge.api.waiting import find_turn
from bridge.callers.caller import Caller, refuse_workers
from bridge.git import changes, errors, undo, worktrees
from bridge.git.locate import Site, find_root
from bridge.model import events
from bridge.model.changes import Change
from bridge.model.errors import Refused, StillRunning
from bridge.model.hints import Hint, advise, to_run
from bridge.model.states import Job
from bridge.prompts import built_in, fill
from bridge.runner.recovery import open_ledger
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn
from bridge.tracking.sites import as_refusal, project_site, tree_site, worktree_path
from bridge.util.text import one_line
from bridge.util.values import plain


class Diff(NamedTuple):
    handle: str
    turn: int | None
    """None for all of a worktree that is not merged."""
    changes: list[Change]
    patch: str
    """For `git apply`, or with `stat` a summary. Bytes that are not UTF-8 are surrogate escapes."""
    skipped: list[str]
    """What changed too, but is too large or not git's, and so is not in the patch."""

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


class Undoing(NamedTuple):
    handle: str
    turn: int
    files: list[str]
    saved: str | None
    """The folder with what it overwrote."""
    skipped: list[str]
    """What the turn changed too, but is too large or not git's."""
    commits: int
    """How many the turn made. They stay."""
    in_worktree: bool = False
    """Then what had been merged stays in the project until the next merge."""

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
            if not _changes_of(caller, handle, turn):
                return Diff(handle.name, number, [], "", [])
            site = _site_of(caller, handle, turn) or site
        before, after = span
        if stat:
            text = changes.diffstat(site, before, after)
        else:
            text = changes.patch(site, before, after).decode(errors="surrogateescape")
        found = changes.changes(site, before, after)
        uncounted = any(change.added is None for change in found)
        skipped = changes.not_in_patch(site, before, after) if uncounted else []
        return Diff(handle.name, number, found, text, skipped)


def take_back(caller: Caller, reference: str, force: bool) -> Undoing:
    with open_ledger(caller.project, to_write=True) as ledger, as_refusal(f"undo {reference}"):
        refuse_workers(caller, ledger, "undo a turn")
        turn = find_turn(ledger, reference)
        handle = ledger.handle(turn.handle_id)
        ref = f"{handle.name}#{turn.number}"
        if not _changes_of(caller, handle, turn):
            return Undoing(handle.name, turn.number, [], None, [], 0)
        site = _site_of(caller, handle, turn)
        if site is None:
            message = f"the worktree that {ref} ran in has been removed, and a merge has no undo"
            words = "see {}; what a merge overwrote is in .phanes/bridge/git/saved"
            raise Refused("no_worktree", message, advise(words, ["diff", ref]))
        forced = ["undo", ref, "--force"]
        if not force:
            _check_unshared(turn, ref, forced)
            check_unused(ledger, [site.folder], forced)
        before, after = turn.snapshots
        try:
            done = undo.undo(site, before, after, force)
        except errors.Refused as refusal:
            hint = _hint_for_later_edits(handle, turn, forced)
            raise Refused("in_the_way", f"can't undo {ref}: {refusal}", hint) from None
        if done.paths:
            note = fill(
                built_in("undone"), turn=turn.number, files=one_line(", ".join(done.paths), 2000)
            )
            with ledger.write() as tx:
                tx.update(handle, notes=(*tx.fresh(handle).notes, note))
                tx.log(handle.id, events.Undone(len(done.paths)), turn.number)
        commits = changes.commits(site, before, after)
        return Undoing(handle.name, turn.number, *done, commits, bool(handle.worktree))


def _hint_for_later_edits(handle: Handle, turn: Turn, forced: list[str]) -> Hint:
    if not handle.worktree:
        return advise("undo the later work first, or run {}, which saves those edits", forced)
    words = (
        "undo its later turns first, or run {}; {} would also drop what a merge has brought into "
        "those files, and the next merge would take that out of the project"
    )
    by_hand = ["resume", handle.name, f"Take back your changes of turn {turn.number}", "--wait"]
    return advise(words, by_hand, forced)


def _changes_of(caller: Caller, handle: Handle, turn: Turn) -> tuple[Change, ...]:
    ref = f"{handle.name}#{turn.number}"
    if not turn.state.ended:
        raise StillRunning("still_running", f"{ref} is still {turn.state}", to_run("wait", ref))
    if turn.changes is not None:
        return turn.changes
    causes = [one.message for one in turn.warnings if one.code == "changes_unknown"]
    if find_root(handle.profile.cwd) is None:
        causes.append("it did not run in a git repository")
    elif not handle.settings.track_changes:
        causes.append("track_changes is off")
    causes.append("git 2.38 or newer was not there to track it, or it is from an earlier release")
    raise Refused(
        "changes_unknown", f"{ref} has no record of changes: {causes[0]}", to_run("doctor")
    )


def _site_of(caller: Caller, handle: Handle, turn: Turn) -> Site | None:
    """None if its working tree is gone."""
    if turn.tree and os.path.isdir(os.path.join(caller.project.root, turn.tree)):
        return tree_site(caller.project, handle, turn.tree, caller.env)
    return None


def _check_unshared(turn: Turn, ref: str, forced: list[str]) -> None:
    if any(warning.code == "shared_changes" for warning in turn.warnings):
        message = f"another turn could write beside {ref}, and its changes would be undone too"
        raise Refused(
            "shared_changes",
            message,
            advise("see {}; then run {}", ["diff", ref, "--stat"], forced),
        )


def check_unused(ledger: Reader, folders: list[str], forced: list[str]) -> None:
    trees = {find_root(folder) for folder in folders}
    for invocation in ledger.in_flight():
        handle = ledger.handle(invocation.handle_id)
        if invocation.job is Job.TURN and find_root(handle.profile.cwd) in trees:
            ref = f"{handle.name}#{invocation.turn}"
            hint = advise("run {} first, or {}", ["wait", ref], forced)
            raise Refused("folder_in_use", f"{ref} is running in that folder", hint)
