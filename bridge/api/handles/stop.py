"""The `stop` command: ends turns and all their processes."""

from collections.abc import Sequence

from bridge.api.turns.wait import as_they_stand, find_turn
from bridge.callers.caller import Caller
from bridge.invocation.stop import end_aborted, end_unrecorded
from bridge.lifecycle import handles
from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.errors import StorageError
from bridge.model.results import TurnResult
from bridge.model.states import TurnState
from bridge.runner.open_ledger import open_ledger
from bridge.store.reader import Reader
from bridge.store.rows import Handle


def stop(caller: Caller, references: Sequence[str] | None) -> list[TurnResult]:
    """Stop the given turns and handles, or all handles if `references` is None.

    None of their processes is running when this returns.
    """
    with open_ledger(caller.project, to_write=True) as ledger:
        named = [find_turn(ledger, one) for one in references or () if "#" in one]
        whole = chosen_handles(ledger, references and [one for one in references if "#" not in one])
        running = [ledger.handle(t.handle_id) for t in named if t.state is TurnState.RUNNING]
        stopped = [turn for handle in whole + running for turn in ledger.unfinished(handle.id)]
        try:
            with ledger.write() as tx:
                stopped = [turn for handle in whole for turn in handles.halt(tx, handle)]
                stopped += [turn for one in named for turn in handles.halt_turn(tx, one)]
        except StorageError as error:
            if error.code != ErrorCode.DISK_FULL or not stopped:
                raise
            end_unrecorded(ledger, whole + running)
        end_aborted(ledger, whole + [ledger.handle(turn.handle_id) for turn in named])
        once = {turn.id: ledger.fresh(turn) for turn in stopped}
        return as_they_stand(ledger, list(once.values()))


def chosen_handles(ledger: Reader, names: Sequence[str] | None) -> list[Handle]:
    """Return the named handles or, for None, all open handles and closed ones that still run."""
    if names is None:
        ending = [ledger.handle(process.handle_id) for process in ledger.running_processes()]
        return ledger.handles() + [handle for handle in ending if handle.closed_at is not None]
    return [ledger.named_handle(name) for name in dict.fromkeys(map(parsing.handle_name, names))]
