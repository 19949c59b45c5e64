"""The `stop` command: ends turns and all their processes."""

from collections.abc import Sequence

from bridge.api.turns.find import find_turn
from bridge.api.turns.wait import as_they_stand
from bridge.callers import sessions
from bridge.callers.caller import Caller
from bridge.invocation.stop import end_aborted, end_unrecorded
from bridge.lifecycle import handles
from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.errors import StorageError
from bridge.model.hints import advise
from bridge.model.results import TurnResult
from bridge.model.states import TurnState
from bridge.runner.open_ledger import open_ledger
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn
from bridge.util.text import one_line

_REASON_CHARS = 500


def stop(
    caller: Caller, references: Sequence[str] | None, reason: str | None = None
) -> list[TurnResult]:
    """Stop the given turns and handles, or all handles if `references` is None.

    None of their processes is running when this returns.
    """
    why = "" if reason is None else parsing.checked("--reason", reason, parsing.words)
    with open_ledger(caller.project, to_write=True) as ledger:
        named = [find_turn(ledger, one) for one in references or () if "#" in one]
        names = references and [one for one in references if "#" not in one]
        whole = chosen_handles(caller, ledger, names)
        running = [ledger.handle(t.handle_id) for t in named if t.state is TurnState.RUNNING]
        stopped = [turn for handle in whole + running for turn in ledger.unfinished(handle.id)]
        try:
            with ledger.write() as tx:
                for turn in stopped + named:
                    note_stop(tx, caller, tx.fresh(turn), one_line(why, _REASON_CHARS))
                stopped = [turn for handle in whole for turn in handles.halt(tx, handle)]
                stopped += [turn for one in named for turn in handles.halt_turn(tx, one)]
        except StorageError as error:
            if error.code != ErrorCode.DISK_FULL or not stopped:
                raise
            end_unrecorded(ledger, whole + running)
        end_aborted(ledger, whole + [ledger.handle(turn.handle_id) for turn in named])
        once = {turn.id: ledger.fresh(turn) for turn in stopped}
        turns = list(once.values())
        results = zip(turns, as_they_stand(ledger, turns), strict=True)
        return [_for_the_stopper(ledger, turn, result) for turn, result in results]


def note_stop(tx: Transaction, caller: Caller, turn: Turn, reason: str = "") -> None:
    """Record who is about to stop a turn, and why, for the session that expects its answer."""
    if not turn.state.ended:
        by_other = sessions.is_elsewhere(sessions.asker_of(tx, turn), caller)
        tx.update(turn, stop_reason=reason, stopped_by_other=by_other)


def _for_the_stopper(ledger: Reader, turn: Turn, result: TurnResult) -> TurnResult:
    """Return the result with a hint for whoever stopped the turn.

    The advice to leave a turn stopped is only for the session that asked for it.
    """
    if not (turn.stopped_by_other and result.error):
        return result
    hint = ledger.project.worded(advise("run {} to queue it again", ["retry", result.ref]))
    return result._replace(error=result.error._replace(hint=hint))


def chosen_handles(caller: Caller, ledger: Reader, names: Sequence[str] | None) -> list[Handle]:
    """Return the named handles or, for None, the caller's handles that are open or still run."""
    if names is None:
        ending = [ledger.handle(process.handle_id) for process in ledger.running_processes()]
        closed = [handle for handle in ending if handle.closed_at is not None]
        return sessions.own_handles(caller, ledger.handles() + closed)
    return [ledger.named_handle(name) for name in dict.fromkeys(map(parsing.handle_name, names))]
