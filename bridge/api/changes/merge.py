"""`merge`: bring a worktree's work into the project."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bridge.api.changes.merged_result import (
    after_earlier_test,
    has_tests,
    require_pass,
)
from bridge.api.changes.refusals import check_unused, explained, hint_to_resolve
from bridge.api.handles.close import Closing
from bridge.api.handles.close import close as close_handles
from bridge.api.run_again import run_again
from bridge.callers.caller import Caller, refuse_workers
from bridge.checks.written_files import saved_outside_turn
from bridge.diagnosis.merged_work import MergedWork, Work
from bridge.git import errors
from bridge.git import merge as git_merge
from bridge.git.locate import Site
from bridge.model import events, parsing
from bridge.model.changes import Change
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.errors import Refused
from bridge.model.hints import advise, to_run
from bridge.model.states import TurnState
from bridge.prompts import built_in, fill
from bridge.runner.open_ledger import open_ledger
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn
from bridge.tracking.repositories import as_refusal, project_site, worktree_path
from bridge.util.values import plain


class Merging(NamedTuple):
    handle: str
    changes: list[Change]
    saved: str | None
    """The folder that holds the only copies of the files that the merge replaced."""
    skipped: list[str]
    """The unreadable files and other repositories that a forced merge left in the worktree."""
    closed: bool
    """True if the handle was closed. It stays open if work is left in its worktree."""
    kept: list[str]
    """The files in which your changes stay, although the worker discarded them."""
    saved_files: list[str]
    """The paths in `saved`."""
    saved_at_close: str | None
    """The folder that holds the files that only the worktree had, such as ignored results."""
    already_merged: bool
    """True if an earlier `merge` had brought in all the work."""
    saved_for_check: str | None = None
    """The folder that holds the worktree's files that were replaced to test the merged result."""

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


def merge(
    caller: Caller,
    name: str,
    close: bool,
    force: bool,
    no_check: bool = False,
    earlier: git_merge.Trial | None = None,
) -> Merging:
    """Merge a handle's work. `earlier` is the test of the merged result that `resolve` has run."""
    with open_ledger(caller.project, to_write=True) as ledger, as_refusal(f"merge {name}"):
        if repeated := merged_and_removed(caller, ledger, name):
            return repeated
        handle, site, path = worktree_of(caller, ledger, name)
        again = ["merge", handle.name, "--close"] if close else ["merge", handle.name]
        again += ["--no-check"] if no_check else []
        handle = after_earlier_test(ledger, handle, no_check, again)
        is_tested, trial = has_tests(handle) and not no_check, None
        if close or is_tested:
            refuse_unfinished(ledger, handle)
        try:
            if left := unresolved(ledger, handle):
                raise errors.Conflict(left)
            if not force:
                check_unused(caller, ledger, [site.folder, path], again)
                _check_finished(ledger, handle, again)
            with explained(f"merge {handle.name}", again):
                if is_tested:
                    trial = git_merge.try_in_worktree(site, path, force)
                    require_pass(caller, ledger, handle, trial, again)
                done = git_merge.merge(site, path, handle.name, force, trial)
        except errors.Conflict as conflict:
            hint = hint_to_resolve(handle, again)
            if ledger.head(handle.id):
                hint = advise("run {}, then {}", ["wait", handle.name], again)
            message = f"can't merge {handle.name}: {conflict}"
            raise Refused(ErrorCode.CONFLICT, message, hint) from None
        by_check = saved_outside_turn(ledger, handle) if done.changes else None
        with ledger.write() as tx:
            tx.update(handle, conflicts=())
            repeats = not done.changes and tx.last_merge(handle.id) is not None
            tx.log(handle.id, events.Merged(len(done.changes)))
            if not done.skipped:
                _drop_unmerged_warning(tx, handle)
    closing = _close_if_merged(caller, handle) if close else None
    # Only one folder is named for the tests. The next command tells of any other.
    by_trials = (one.saved.tell() for one in (earlier, trial) if one and one.saved)
    return Merging(
        handle=handle.name,
        changes=done.changes,
        saved=done.saved.tell() if done.saved else None,
        skipped=done.skipped,
        closed=closing is not None,
        kept=done.kept,
        saved_files=done.saved.paths if done.saved else [],
        saved_at_close=closing.saved[0].tell() if closing and closing.saved else None,
        already_merged=repeats,
        saved_for_check=by_check or next(by_trials, None),
    )


def merged_and_removed(caller: Caller, ledger: Reader, name: str) -> Merging | None:
    """Return the outcome of a `merge` that is repeated after the handle has been closed."""
    refuse_workers(caller, ledger, "merge")
    handle = ledger.named_handle(parsing.handle_name(name))
    if handle.worktree or handle.closed_at is None or not (last := ledger.last_ended(handle.id)):
        return None
    if MergedWork(caller.env).of_handle(ledger, handle, last) is not Work.MERGED:
        return None
    return Merging(handle.name, [], None, [], True, [], [], None, already_merged=True)


def _drop_unmerged_warning(tx: Transaction, handle: Handle) -> None:
    """Take back the warning that the handle stays open for its unmerged work."""
    for turn in tx.warned_of(handle.id, WarningCode.LEFT_OPEN):
        others = tuple(one for one in turn.warnings if one.code != WarningCode.LEFT_OPEN)
        tx.update(turn, warnings=others)


def _check_finished(ledger: Reader, handle: Handle, again: list[str]) -> None:
    """Refuse if the last turn that ran did not end well, since its work may be half done."""
    numbers = range(ledger.newest_turn(handle.id).number, 0, -1)
    newest_first = filter(None, (ledger.find_turn(handle.name, number) for number in numbers))
    last = next((turn for turn in newest_first if turn.launches), None)
    if last and last.handle_id == handle.id and not _was_answered(last):
        cause = f" ({last.error.code})" if last.error else ""
        ended = "failed" if last.state is TurnState.FAILED else f"is {last.state}"
        message = f"{handle.name}#{last.number} {ended}{cause}, so its work may be half done"
        words = "run {} to have it finish, or {} to merge the work as it is"
        hint = advise(words, ["retry", handle.name, "--wait"], [*again, "--force"])
        raise Refused(ErrorCode.INCOMPLETE, message, hint)


def _was_answered(turn: Turn) -> bool:
    """True if the worker finished. Whether its files pass is for the merge's own tests to say."""
    return turn.state is TurnState.DONE or (turn.state is TurnState.FAILED and turn.gave_up)


def _close_if_merged(caller: Caller, handle: Handle) -> Closing | None:
    """Try to close the handle. A refusal is not raised, because the merge has already happened."""
    try:
        return close_handles(caller, [handle.name], force=False)
    except Refused:
        return None


def refuse_unfinished(ledger: Reader, handle: Handle) -> None:
    if head := ledger.head(handle.id):
        message = f"{handle.name}#{head.number} is still {head.state}"
        raise Refused(ErrorCode.TURN_UNFINISHED, message, to_run("wait", handle.name))


def request_to_resolve(ledger: Reader, handle: Handle, conflicts: Sequence[str]) -> str:
    root = worktree_path(ledger.project, handle.worktree or "")
    return fill(built_in("conflicts"), root=root, files="\n".join(conflicts))


def unresolved(ledger: Reader, handle: Handle) -> tuple[str, ...]:
    """Return the conflicts that the worker was given, unless a turn has finished since."""
    if not handle.conflicts:
        return ()
    since = range(handle.conflicts_after + 1, ledger.newest_turn(handle.id).number + 1)
    later = (ledger.find_turn(handle.name, number) for number in since)
    is_resolved = any(turn and _was_answered(turn) for turn in later)
    return () if is_resolved else handle.conflicts


def worktree_of(caller: Caller, ledger: Reader, name: str) -> tuple[Handle, Site, str]:
    """Return the handle, the project's site and the worktree's path, or refuse the merge."""
    refuse_workers(caller, ledger, "merge")
    handle = ledger.named_handle(parsing.handle_name(name))
    if handle.run_id:
        run = ledger.run(handle.run_id)
        message = f"{handle.name} is a task, whose work lands on {run.branch}"
        raise Refused(ErrorCode.IS_A_TASK, message, to_run(*run_again(ledger.project, run)))
    if not handle.worktree:
        message = f"{handle.name} has no worktree, so it has nothing to merge"
        raise Refused(ErrorCode.NO_WORKTREE, message, to_run("diff", handle.name, "--stat"))
    site = project_site(ledger.project, handle, caller.env)
    return handle, site, worktree_path(ledger.project, handle.worktree)
