"""`undo`: take back the changes of a turn, or a handle's last merge."""

from typing import Any, NamedTuple

from bridge.api.changes.diff import changes_of, site_of
from bridge.api.changes.refusals import check_not_under_test, check_unused, explained
from bridge.api.turns.find import find_turn
from bridge.callers.caller import Caller, refuse_workers
from bridge.git import changes, errors
from bridge.git import undo as git_undo
from bridge.git import undo_merge as git_undo_merge
from bridge.git.locate import Site
from bridge.git.snapshot_store import is_stored, load
from bridge.model import events, parsing
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.errors import InvalidInput, Refused
from bridge.model.hints import advise, to_run
from bridge.prompts import built_in, fill
from bridge.runner.open_ledger import open_ledger
from bridge.store.rows import Handle, Turn
from bridge.tracking.repositories import as_refusal, project_site
from bridge.util.text import one_line
from bridge.util.values import plain


class Undoing(NamedTuple):
    handle: str
    turn: int | None
    """None if a merge was taken back."""
    files: list[str]
    saved: str | None
    """The folder that holds the only copies of the files that the undo replaced."""
    skipped: list[str]
    """The turn's changes that a forced undo left, because their content was not recorded."""
    commits: int
    """The number of commits that the turn made. They are not undone."""
    in_worktree: bool
    """True if the undo was in a worktree. Merged work stays in the project until the next merge."""
    others: list[str]
    """The files that someone else changed while the turn ran. They were left alone."""
    patch: str | None
    """If a merge was taken back after its worktree was removed, the file that holds the work."""

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


def undo(caller: Caller, reference: str, force: bool) -> Undoing:
    with open_ledger(caller.project, to_write=True) as ledger, as_refusal(f"undo {reference}"):
        refuse_workers(caller, ledger, "undo a turn")
        turn = find_turn(ledger, reference)
        handle = ledger.handle(turn.handle_id)
        ref, changed = f"{handle.name}#{turn.number}", changes_of(caller, handle, turn)
        site = site_of(caller, handle, turn)
        if not (changed or (site and turn.snapshots and _changed_ignored_files(site, turn))):
            return _result(handle, turn.number, git_undo.Undone([]))
        if site is None:
            message = f"the worktree that {ref} ran in has been removed"
            hint = advise("if it was merged, run {}", ["undo", handle.name, "--merge"])
            if handle.task and handle.task.commit:
                hint = advise(f"on its run's branch, run `git revert {handle.task.commit[:12]}`")
            raise Refused(ErrorCode.NO_WORKTREE, message, hint)
        check_not_under_test(ledger, handle, ["undo", ref])
        if not force:
            _check_unshared(turn, ref)
            check_unused(caller, ledger, [site.folder], ["undo", ref])
        before, after = turn.snapshots
        with explained(f"undo {ref}", ["undo", ref]):
            done = git_undo.undo(site, before, after, force)
        if done.paths:
            names = one_line(", ".join(done.paths), 2000)
            note = fill(built_in("undone"), turn=turn.number, files=names)
            with ledger.write() as tx:
                tx.update(handle, notes=(*tx.fresh(handle).notes, note))
                tx.log(handle.id, events.Undone(len(done.paths)), turn.number)
        commits, result = changes.commits(site, before, after), _result(handle, turn.number, done)
        return result._replace(commits=commits, in_worktree=bool(handle.worktree))


def undo_merge(caller: Caller, reference: str, force: bool) -> Undoing:
    """Take the handle's last merge out of the project. The handle may be closed."""
    name, number = parsing.turn_reference(reference)
    command, what = ["undo", name, "--merge"], f"undo the merge of {name}"
    if number is not None:
        message = "--merge takes back a handle's last merge, so it takes no turn number"
        raise InvalidInput(ErrorCode.BAD_OPTION, message, to_run(*command))
    with open_ledger(caller.project, to_write=True) as ledger, as_refusal(what):
        refuse_workers(caller, ledger, "undo a merge")
        handle = ledger.named_handle(name)
        site = project_site(ledger.project, handle, caller.env)
        if not force:
            check_unused(caller, ledger, [site.folder], command)
        try:
            with explained(what, command):
                done = git_undo_merge.undo_merge(site, handle.name, force)
        except errors.NoMerge as missing:
            raise Refused(ErrorCode.NO_MERGE, str(missing), to_run("logs", name)) from None
        with ledger.write() as tx:
            tx.log(handle.id, events.Undone(len(done.paths)))
        return _result(handle, None, done)


def _result(handle: Handle, turn: int | None, done: git_undo.Undone) -> Undoing:
    saved = done.saved.tell() if done.saved else None
    skipped, others = list(done.skipped), list(done.others)
    return Undoing(handle.name, turn, done.paths, saved, skipped, 0, False, others, done.patch)


def _changed_ignored_files(site: Site, turn: Turn) -> bool:
    """True if the turn wrote or deleted ignored files, which its `changes` don't list."""
    if not is_stored(site.store, turn.snapshots[1]):  # `gc` has removed it
        return False
    attribution = load(site.store, turn.snapshots[1]).attribution
    return bool(attribution.unrecorded or attribution.made_ignored)


def _check_unshared(turn: Turn, ref: str) -> None:
    if any(warning.code == WarningCode.SHARED_CHANGES for warning in turn.warnings):
        message = f"another turn could write beside {ref}, and its changes would be undone too"
        hint = advise("see {}; then run {}", ["diff", ref, "--stat"], ["undo", ref, "--force"])
        raise Refused(ErrorCode.SHARED_CHANGES, message, hint)
