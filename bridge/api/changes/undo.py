"""`undo`: take back the changes of a turn."""

from typing import Any, NamedTuple

from bridge.api.changes.diff import changes_of, site_of
from bridge.api.turns.wait import find_turn
from bridge.callers.caller import Caller, refuse_workers
from bridge.git import changes, errors
from bridge.git.locate import find_root
from bridge.git.undo import undo as undo_changes
from bridge.model import events
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.errors import Refused
from bridge.model.hints import Hint, advise
from bridge.model.states import Job
from bridge.prompts import built_in, fill
from bridge.runner.open_ledger import open_ledger
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn
from bridge.tracking.repositories import as_refusal
from bridge.util.text import one_line
from bridge.util.values import plain


class Undoing(NamedTuple):
    handle: str
    turn: int
    files: list[str]
    saved: str | None
    """The folder that holds the files that the undo overwrote."""
    skipped: list[str]
    """The paths that the turn changed too, but whose content was not recorded."""
    commits: int
    """The number of commits that the turn made. They are not undone."""
    in_worktree: bool = False
    """True if the undo was in a worktree. Merged work stays in the project until the next merge."""

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


def undo(caller: Caller, reference: str, force: bool) -> Undoing:
    with open_ledger(caller.project, to_write=True) as ledger, as_refusal(f"undo {reference}"):
        refuse_workers(caller, ledger, "undo a turn")
        turn = find_turn(ledger, reference)
        handle = ledger.handle(turn.handle_id)
        ref = f"{handle.name}#{turn.number}"
        if not changes_of(caller, handle, turn):
            return Undoing(handle.name, turn.number, [], None, [], 0)
        site = site_of(caller, handle, turn)
        if site is None:
            message = f"the worktree that {ref} ran in has been removed, and a merge has no undo"
            words = "see {}; what a merge overwrote is in .phanes/bridge/git/saved"
            raise Refused(ErrorCode.NO_WORKTREE, message, advise(words, ["diff", ref]))
        forced = ["undo", ref, "--force"]
        if not force:
            _check_unshared(turn, ref, forced)
            check_unused(ledger, [site.folder], forced)
        before, after = turn.snapshots
        try:
            done = undo_changes(site, before, after, force)
        except errors.Refused as refusal:
            hint = _hint_for_later_edits(handle, turn, forced)
            raise Refused(ErrorCode.IN_THE_WAY, f"can't undo {ref}: {refusal}", hint) from None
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


def _check_unshared(turn: Turn, ref: str, forced: list[str]) -> None:
    if any(warning.code == WarningCode.SHARED_CHANGES for warning in turn.warnings):
        message = f"another turn could write beside {ref}, and its changes would be undone too"
        raise Refused(
            ErrorCode.SHARED_CHANGES,
            message,
            advise("see {}; then run {}", ["diff", ref, "--stat"], forced),
        )


def check_unused(ledger: Reader, folders: list[str], forced: list[str]) -> None:
    """Refuse if a turn is running in the working tree of any of the folders."""
    trees = {find_root(folder) for folder in folders}
    for invocation in ledger.in_flight():
        handle = ledger.handle(invocation.handle_id)
        if invocation.job is Job.TURN and find_root(handle.profile.cwd) in trees:
            ref = f"{handle.name}#{invocation.turn}"
            hint = advise("run {} first, or {}", ["wait", ref], forced)
            raise Refused(ErrorCode.FOLDER_IN_USE, f"{ref} is running in that folder", hint)
