"""`diff`, `undo` and `merge`. Only the last two ever change the user's files."""

import os
from typing import Any, NamedTuple

from bridge.api import control
from bridge.api.submission import Verb
from bridge.api.submit import check_persists, submit
from bridge.api.waiting import find_turn
from bridge.callers.caller import Caller, refuse_workers
from bridge.git import changes, errors, merge, undo, worktrees
from bridge.git.locate import Site, find_root
from bridge.invocation import budget
from bridge.lifecycle.handles import check_may_work
from bridge.prompts import built_in, fill
from bridge.rules import events, parsing
from bridge.rules.changes import Change
from bridge.rules.errors import Refused, StillRunning
from bridge.rules.hints import Hint, advise, to_run
from bridge.rules.results import TurnResult
from bridge.rules.states import Job, TurnState
from bridge.rules.text import one_line
from bridge.rules.values import plain
from bridge.runner.recovery import open_ledger
from bridge.runner.start import refuse_sandbox
from bridge.store.config import load_settings
from bridge.store.ledger import Ledger
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn
from bridge.tracking.sites import as_refusal, project_site, tree_site, worktree_path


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


class Merging(NamedTuple):
    handle: str
    changes: list[Change]
    saved: str | None
    skipped: list[str]
    closed: bool
    """False in spite of `close` if it still has work, such as what no merge can carry."""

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
            _check_unused(ledger, [site.folder], forced)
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


def bring_in(caller: Caller, name: str, close: bool, force: bool) -> Merging:
    with open_ledger(caller.project, to_write=True) as ledger, as_refusal(f"merge {name}"):
        handle, site, path = _worktree_of(caller, ledger, name)
        again = ["merge", handle.name, "--close"] if close else ["merge", handle.name]
        if close and (head := ledger.head(handle.id)):
            message = f"{handle.name}#{head.number} is still {head.state}"
            raise Refused("turn_unfinished", message, to_run("wait", handle.name))
        if not force:
            _check_unused(ledger, [site.folder, path], [*again, "--force"])
        try:
            if not force and (left := _unresolved(ledger, handle)):
                raise errors.Conflict(left)
            done = merge.merge(site, path, force)
        except errors.Conflict as conflict:
            resolve = ["merge", handle.name, "--resolve", "--wait"]
            hint = advise("run {} to have the worker resolve it, then {}", resolve, again)
            raise Refused("conflict", f"can't merge {handle.name}: {conflict}", hint) from None
        except errors.NotCheckedOut as refusal:
            hint = advise("check them out with `git sparse-checkout add`, then run {}", again)
            raise Refused("in_the_way", f"can't merge {handle.name}: {refusal}", hint) from None
        except errors.Refused as refusal:
            hint = advise("move them away, or run {}, which saves them", [*again, "--force"])
            raise Refused("in_the_way", f"can't merge {handle.name}: {refusal}", hint) from None
        with ledger.write() as tx:
            tx.update(handle, conflicts=())
            tx.log(handle.id, events.Merged(len(done.changes)))
    closed = close and _close_if_merged(caller, handle)
    return Merging(handle.name, done.changes, done.saved, done.skipped, closed)


def _close_if_merged(caller: Caller, handle: Handle) -> bool:
    """The merge has happened, so a refusal, which says that nothing changed, would be untrue."""
    try:
        control.close(caller, [handle.name], force=False)
    except Refused:
        return False
    return True


def have_resolved(caller: Caller, name: str, force: bool) -> TurnResult:
    """Bring the project's side into the worktree, and give its worker the conflicts as a turn."""
    with open_ledger(caller.project, to_write=True) as ledger, as_refusal(f"merge {name}"):
        handle, site, path = _worktree_of(caller, ledger, name)
        _check_takes_a_turn(caller, ledger, handle)
        if not force:
            _check_unused(ledger, [path], ["merge", handle.name, "--resolve", "--force"])
        try:
            conflicts = merge.catch_up(site, path, force)
        except errors.Unresolved as left:
            conflicts = left.paths
        except errors.Refused as refusal:
            forced = ["merge", handle.name, "--resolve", "--force"]
            hint = advise("move them away, or run {}, which saves them", forced)
            raise Refused("in_the_way", f"can't merge {handle.name}: {refusal}", hint) from None
        conflicts = sorted({*conflicts, *_unresolved(ledger, handle)})
        with ledger.write() as tx:
            newest = tx.newest_turn(handle.id).number
            tx.update(handle, conflicts=tuple(conflicts), conflicts_after=newest)
    if not conflicts:
        raise Refused("no_conflict", f"{handle.name} has no conflict", to_run("merge", handle.name))
    prompt = fill(built_in("conflicts"), root=path, files="\n".join(conflicts))
    return submit(caller, Verb.RESUME, handle.name, prompt, {})


def _unresolved(ledger: Reader, handle: Handle) -> tuple[str, ...]:
    """The conflicts that its worker was given, unless a turn has been done since."""
    if not handle.conflicts:
        return ()
    since = range(handle.conflicts_after + 1, ledger.newest_turn(handle.id).number + 1)
    later = (ledger.find_turn(handle.name, number) for number in since)
    is_resolved = any(turn and turn.state is TurnState.DONE for turn in later)
    return () if is_resolved else handle.conflicts


def _check_takes_a_turn(caller: Caller, ledger: Ledger, handle: Handle) -> None:
    """Before the worktree changes, so that a refusal changes nothing."""
    check_may_work(handle)
    check_persists(ledger, handle, {})
    refuse_sandbox(caller.env)
    if refusal := budget.refusal(ledger, load_settings(caller.project, caller.env)):
        raise refusal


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


def _worktree_of(caller: Caller, ledger: Reader, name: str) -> tuple[Handle, Site, str]:
    refuse_workers(caller, ledger, "merge")
    handle = ledger.named_handle(parsing.handle_name(name))
    if not handle.worktree:
        message = f"{handle.name} has no worktree, so it has nothing to merge"
        raise Refused("no_worktree", message, to_run("diff", handle.name, "--stat"))
    site = project_site(ledger.project, handle, caller.env)
    return handle, site, worktree_path(ledger.project, handle.worktree)


def _check_unshared(turn: Turn, ref: str, forced: list[str]) -> None:
    if any(warning.code == "shared_changes" for warning in turn.warnings):
        message = f"another turn could write beside {ref}, and its changes would be undone too"
        raise Refused(
            "shared_changes",
            message,
            advise("see {}; then run {}", ["diff", ref, "--stat"], forced),
        )


def _check_unused(ledger: Reader, folders: list[str], forced: list[str]) -> None:
    trees = {find_root(folder) for folder in folders}
    for invocation in ledger.in_flight():
        handle = ledger.handle(invocation.handle_id)
        if invocation.job is Job.TURN and find_root(handle.profile.cwd) in trees:
            ref = f"{handle.name}#{invocation.turn}"
            hint = advise("run {} first, or {}", ["wait", ref], forced)
            raise Refused("folder_in_use", f"{ref} is running in that folder", hint)
