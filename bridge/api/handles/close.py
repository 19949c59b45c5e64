"""The `close` command: closes handles and removes their worktrees."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from bridge.api.handles.stop import chosen_handles
from bridge.callers.caller import Caller
from bridge.invocation.stop import end_aborted, end_unrecorded
from bridge.lifecycle import handles
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused, StorageError
from bridge.model.hints import advise
from bridge.runner.open_ledger import open_ledger
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle
from bridge.tracking.closing import guest_turn, in_use, remove_worktrees, unmerged_among


class Closing(NamedTuple):
    """What a `close` did: the names that it closed, and where it saved unmerged work."""

    closed: list[str]
    kept: list[str]
    """The folders that hold the unmerged work of worktrees removed by force."""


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
            name = ledger.handle(handle_id).name
            hint = advise(
                "run {}, or {} to keep only its patch",
                ["merge", name, "--close"],
                ["close", name, "--force"],
            )
            raise Refused(ErrorCode.UNMERGED, work, hint)
        return _close(caller, ledger, chosen, force)


def clean_up(caller: Caller, handle_ids: Collection[int]) -> list[str]:
    """Stop and close these handles, except those whose worktrees are in use or unmerged.

    Returns a reason for each handle that stays open.
    """
    with open_ledger(caller.project, to_write=True) as ledger:
        chosen = [handle for handle in ledger.handles() if handle.id in handle_ids]
        with ledger.write() as tx:
            for handle in chosen:
                handles.halt(tx, handle)
        end_aborted(ledger, chosen)
        kept = {one.id: words for one in chosen if (words := in_use(ledger, one))}
        kept |= unmerged_among(ledger, chosen, caller.env)
        _close(caller, ledger, [one for one in chosen if one.id not in kept], force=True)
    return list(kept.values())


def _close(caller: Caller, ledger: Ledger, chosen: list[Handle], force: bool) -> Closing:
    try:
        with ledger.write() as tx:
            handles.close_all(tx, [tx.fresh(handle) for handle in chosen], force)
    except StorageError as error:
        if force and error.code == ErrorCode.DISK_FULL:
            end_unrecorded(ledger, chosen)
        raise
    end_aborted(ledger, chosen)
    kept = remove_worktrees(ledger, chosen, caller.env, force)
    return Closing([handle.name for handle in chosen], kept)
