"""`merge --resolve`: give a worker its conflicts, or the failure of the merged result."""

from typing import NamedTuple

from bridge.api.changes.merge import (
    merged_and_removed,
    refuse_unfinished,
    request_to_resolve,
    unresolved,
    worktree_of,
)
from bridge.api.changes.merged_result import (
    after_earlier_test,
    has_tests,
    request_to_fix,
    where_saved,
)
from bridge.api.changes.refusals import check_unused, explained
from bridge.api.turns.find import find_turn
from bridge.api.turns.request import Verb
from bridge.api.turns.submit import check_persists, submit
from bridge.callers.caller import Caller
from bridge.git import errors
from bridge.git import merge as git_merge
from bridge.git.user_files import Saved
from bridge.invocation import budget
from bridge.lifecycle import turns
from bridge.lifecycle.handles import check_may_work
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.model.hints import to_run
from bridge.model.results import TurnResult
from bridge.runner.open_ledger import open_ledger
from bridge.runner.start import refuse_sandbox
from bridge.store.config import load_settings
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle
from bridge.tracking.own_worktrees import saved_warning
from bridge.tracking.repositories import as_refusal


class Resolving(NamedTuple):
    turn: TurnResult | None
    """The turn in which the worker fixes what is wrong. None if nothing is."""
    trial: git_merge.Trial | None
    """The test of the merged result. The merge that follows tells what that saved."""


def resolve(caller: Caller, name: str, force: bool, no_check: bool = False) -> TurnResult:
    """Bring the project's side into the worktree, and give its worker what is wrong as a turn.

    That is the conflicts or, if there are none, the failure of the merged result's tests.
    """
    turn, trial = _resolve(caller, name, force, no_check)
    if turn is None:
        message = f"{name} has no conflict{where_saved(trial.saved if trial else None)}"
        raise Refused(ErrorCode.NO_CONFLICT, message, to_run("merge", name))
    return turn


def resolve_if_needed(caller: Caller, name: str, force: bool, no_check: bool) -> Resolving:
    """Do as `resolve`, for a caller who goes on to merge."""
    with open_ledger(caller.project) as ledger:
        if merged_and_removed(caller, ledger, name):
            return Resolving(None, None)
    return _resolve(caller, name, force, no_check)


def _resolve(caller: Caller, name: str, force: bool, no_check: bool) -> Resolving:
    with open_ledger(caller.project, to_write=True) as ledger, as_refusal(f"merge {name}"):
        handle, site, path = worktree_of(caller, ledger, name)
        _check_takes_a_turn(caller, ledger, handle)
        again = ["merge", handle.name, "--resolve"]
        again += ["--no-check"] if no_check else []
        handle = after_earlier_test(ledger, handle, no_check, again)
        if not force:
            check_unused(caller, ledger, [path], again)
        try:
            with explained(f"merge {handle.name}", again):
                conflicts, saved = git_merge.start_resolve(site, path, force)
        except errors.Unresolved as left:
            conflicts, saved = left.paths, None
        conflicts = sorted({*conflicts, *unresolved(ledger, handle)})
        with ledger.write() as tx:
            newest = tx.newest_turn(handle.id).number
            tx.update(handle, conflicts=tuple(conflicts), conflicts_after=newest)
        prompt = trial = None
        if conflicts:
            prompt = request_to_resolve(ledger, handle, conflicts)
        elif has_tests(handle) and not no_check:
            refuse_unfinished(ledger, handle)
            with explained(f"merge {handle.name}", again):
                trial = git_merge.try_in_worktree(site, path, force)
            prompt, saved = request_to_fix(caller, ledger, handle, trial), trial.saved
    if prompt is None:
        return Resolving(None, trial)
    turn = submit(caller, Verb.RESUME, handle.name, prompt, {"no_check": no_check or None})
    return Resolving(_with_saved_warning(caller, turn, saved) if saved else turn, trial)


def _with_saved_warning(caller: Caller, result: TurnResult, saved: Saved) -> TurnResult:
    """Tell where the worktree's replaced files went, in a warning of the resolving turn."""
    warning = saved_warning(saved)
    with open_ledger(caller.project, to_write=True) as ledger, ledger.write() as tx:
        turns.warn(tx, find_turn(tx, result.ref), warning)
    saved.tell()
    return result._replace(warnings=[*result.warnings, warning])


def _check_takes_a_turn(caller: Caller, ledger: Ledger, handle: Handle) -> None:
    """Refuse now if the handle can't take a turn, before the worktree is changed."""
    check_may_work(handle)
    check_persists(ledger, handle, {})
    refuse_sandbox(caller.env)
    if refusal := budget.refusal(ledger, load_settings(caller.project, caller.env)):
        raise refusal
