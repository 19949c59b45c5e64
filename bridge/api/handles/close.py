"""The `close` command: closes handles and removes their worktrees."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

from bridge.api.handles.stop import chosen_handles, note_stop
from bridge.callers.caller import Caller
from bridge.git.errors import listed
from bridge.git.user_files import Saved
from bridge.invocation.stop import end_aborted, end_unrecorded
from bridge.lifecycle import handles
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused, StorageError
from bridge.model.hints import advise
from bridge.runner.open_ledger import open_ledger
from bridge.store.ledger import Ledger, Transaction
from bridge.store.rows import Handle
from bridge.tracking import own_worktrees, subagent_worktrees
from bridge.tracking.closing import guest_turn, in_use, unmerged_among


class Closing(NamedTuple):
    """What a `close` did: the names that it closed, and what it saved of their worktrees."""

    closed: list[str]
    saved: list[Saved]
    left: list[str]
    """The worktrees of subagents that have unmerged work. They stay where they are."""

    def kept(self) -> list[str]:
        return [*(one.tell() for one in self.saved), *self.left]

    def notes(self) -> list[str]:
        """Return a sentence for each folder of saved work, which the caller must pass on."""
        return [
            f"only the worktree had {listed(one.paths)}, now saved in {one.tell()}"
            for one in self.saved
        ] + [f"a subagent's unmerged work stays in {path}" for path in self.left]


def close(caller: Caller, names: Sequence[str] | None, force: bool) -> Closing:
    """Close the named handles, or all handles if `names` is None.

    Without `force`, nothing is closed if any of them is busy or has unmerged work.
    """
    with open_ledger(caller.project, to_write=True) as ledger:
        chosen = chosen_handles(caller, ledger, names)
        idle = [handle for handle in chosen if not force and not ledger.head(handle.id)]
        for handle in idle:
            if guest := guest_turn(ledger, handle):
                message = f"{guest} works in the worktree of {handle.name}"
                raise Refused(
                    ErrorCode.FOLDER_IN_USE, message, advise("run {} first", ["wait", guest])
                )
        for handle_id, work in unmerged_among(ledger, idle, caller.env).items():
            handle = ledger.handle(handle_id)
            merge, save = ["merge", handle.name, "--close"], ["close", handle.name, "--force"]
            hint = advise("run {}, or {} to save that work instead", merge, save)
            if handle.task:
                hint = advise("let its run land it, or run {} to save that work instead", save)
            raise Refused(ErrorCode.UNMERGED, work, hint)
        return close_now(caller, ledger, chosen, force)


def clean_up(caller: Caller, handle_ids: Collection[int]) -> list[str]:
    """Stop and close these handles, except those whose worktrees are in use or unmerged.

    Returns a warning for each handle that stays open, and for each folder of saved work.
    """
    with open_ledger(caller.project, to_write=True) as ledger:
        chosen = [handle for handle in ledger.handles() if handle.id in handle_ids]
        with ledger.write() as tx:
            for handle in chosen:
                handles.halt(tx, handle)
        end_aborted(ledger, chosen)
        kept = {one.id: words for one in chosen if (words := in_use(ledger, one))}
        kept |= unmerged_among(ledger, chosen, caller.env)
        done = close_now(caller, ledger, [one for one in chosen if one.id not in kept], force=True)
    return [*(f"{work}, so it stays open" for work in kept.values()), *done.notes()]


def close_now(caller: Caller, ledger: Ledger, chosen: list[Handle], force: bool) -> Closing:
    """Close the handles, without first looking for unmerged work in all of them.

    A handle with a worktree is first only stopped. It closes as its worktree is removed.
    """
    with_worktree = [handle for handle in chosen if handle.worktree]
    try:
        with ledger.write() as tx:
            for handle in chosen:
                for turn in tx.unfinished(handle.id):
                    note_stop(tx, caller, turn)
            at_once = [one for one in chosen if not one.worktree or (not force and tx.head(one.id))]
            _close_in(tx, at_once, force)  # this refuses if any handle is busy
            for handle in with_worktree:
                handles.halt(tx, tx.fresh(handle))
    except StorageError as error:
        if force and error.code == ErrorCode.DISK_FULL:
            end_unrecorded(ledger, chosen)
        raise
    end_aborted(ledger, chosen)
    saved, left = [], []
    for handle in with_worktree:
        left += subagent_worktrees.with_unmerged_work(ledger, handle, caller.env)
        closing = partial(_close_in, chosen=[handle], force=force)
        saved.append(own_worktrees.remove(ledger, handle, caller.env, force, closing))
    end_aborted(ledger, with_worktree)
    return Closing([handle.name for handle in chosen], list(filter(None, saved)), left)


def _close_in(tx: Transaction, chosen: list[Handle], force: bool) -> None:
    handles.close_all(tx, [tx.fresh(handle) for handle in chosen], force)
