"""Tests the merged result of checked work, in its worktree, before the project is written."""

from bridge.api.changes.refusals import check_not_under_test, hint_to_resolve
from bridge.callers.caller import Caller
from bridge.checks import foreground, protect, written_files
from bridge.checks.failures import failure_of
from bridge.git.merge import Trial
from bridge.git.user_files import Saved
from bridge.model.checks import Failure
from bridge.model.errors import Refused
from bridge.model.hints import advise
from bridge.prompts import built_in, fill
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle
from bridge.tracking.own_worktrees import saved_warning


def has_tests(handle: Handle) -> bool:
    return bool(handle.profile.check or handle.profile.protect)


def after_earlier_test(ledger: Ledger, handle: Handle, no_check: bool, again: list[str]) -> Handle:
    """Adopt the check of a merge that was killed, as by a shell tool's time limit."""
    if no_check:
        check_not_under_test(ledger, handle, again)
    return foreground.finish_earlier_run(ledger, handle)


def require_pass(
    caller: Caller, ledger: Ledger, handle: Handle, trial: Trial, merge: list[str]
) -> None:
    """Refuse unless the merged result passes. `merge` is the command that the caller gave."""
    if failure := _failure(caller, ledger, handle, trial):
        raise _refusal(ledger, handle, trial, failure, merge)


def request_to_fix(caller: Caller, ledger: Ledger, handle: Handle, trial: Trial) -> str | None:
    """Return the prompt that gives the worker the merged result's failure, if it has one."""
    if (failure := _failure(caller, ledger, handle, trial)) is None:
        return None
    if failure.request is None:
        raise _refusal(ledger, handle, trial, failure, ["merge", handle.name])
    return f"{fill(built_in('merged-result'))}\n\n{failure.request}"


def where_saved(saved: Saved | None) -> str:
    """Return the end of a refusal that tells of the worktree's replaced files, if any."""
    if saved is None:
        return ""
    saved.tell()
    return f"; files of its worktree are {saved_warning(saved).message}"


def _failure(caller: Caller, ledger: Ledger, handle: Handle, trial: Trial) -> Failure | None:
    """Test the merged result, and return why it fails, if it does.

    A failed run is never reused, since the user may have fixed a cause outside the files.
    """
    if trial.is_empty:
        return None
    if failure := protect.failure_of_files(ledger.project, handle, caller.env):
        return failure
    if not handle.profile.check or _has_passed(ledger, handle, trial):
        return None
    run = foreground.run_now(ledger, handle, caller.env, trial.snapshot)
    return failure_of(ledger.project, handle, run)


def _has_passed(ledger: Ledger, handle: Handle, trial: Trial) -> bool:
    tested = handle.last_check.after if handle.last_check else None
    return foreground.has_passed(handle, trial.tree) and written_files.are_same(
        ledger.project, tested, trial.snapshot
    )


def _refusal(
    ledger: Ledger, handle: Handle, trial: Trial, failure: Failure, merge: list[str]
) -> Refused:
    if failure.request is None:
        hint = advise("correct that, then run {}", merge)
    else:
        hint = hint_to_resolve(handle, merge)
    message = f"can't merge {handle.name}: on the merged result, {failure.message}"
    if folder := written_files.saved_outside_turn(ledger, handle):
        message += f"; what the check wrote is saved in {folder}"
    return Refused(failure.code, message + where_saved(trial.saved), hint)
