"""The `retry` command: puts failed or stopped turns back in the queue."""

from collections.abc import Sequence

from bridge.api.turns.find import find_turn
from bridge.callers import sessions
from bridge.callers.caller import Caller, refuse_workers
from bridge.invocation import budget
from bridge.lifecycle import accounts, handles, queueing
from bridge.lifecycle.reports import turn_result
from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.model.hints import to_run
from bridge.model.results import TurnResult
from bridge.model.settings import Settings
from bridge.runner.open_ledger import open_ledger
from bridge.runner.start import ensure_runner, refuse_sandbox
from bridge.store.config import load_settings
from bridge.store.ledger import Ledger, Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn


def retry(
    caller: Caller, references: Sequence[str] | None, timeout: object = None
) -> list[TurnResult]:
    """Requeue failed or stopped turns, along with the turns that were queued behind them.

    A handle's name means its last turn. None means every handle whose last turn failed or was
    stopped.
    """
    settings = load_settings(caller.project, caller.env)
    limit = None if timeout is None else parsing.checked("--timeout", timeout, parsing.time_limit)
    with open_ledger(caller.project, to_write=True) as ledger:
        refuse_workers(caller, ledger)
        refuse_sandbox(caller.env)
        if references is None:
            own = sessions.own_handles(caller, ledger.handles())
            references = [one.name for one in own if _has_failed(ledger, one)]
        return retry_with(caller, ledger, settings, references, limit)


def retry_with(
    caller: Caller,
    ledger: Ledger,
    settings: Settings,
    references: Sequence[str],
    limit: float | None = None,
) -> list[TurnResult]:
    """Requeue the turns under these settings, and start their runners."""
    chosen = [ledger.named_handle(parsing.turn_reference(one)[0]) for one in references]
    for one in chosen:
        if refusal := budget.refusal(ledger, settings.with_limits_of(one.settings)):
            raise refusal
    again: list[Turn] = []
    with ledger.write() as tx:
        for reference, handle in dict(zip(references, chosen, strict=True)).items():
            handle = handles.give_work(tx, handle, settings.with_limits_of(handle.settings))
            handle = accounts.check(tx, handle, caller.env)
            first = find_turn(tx, reference) if "#" in reference else _to_retry(tx, handle)
            queued = _requeue(tx, handle, first, limit) if first else []
            if not queued and not (first and first.id in {turn.id for turn in again}):
                raise _nothing_to_retry(reference)
            again += [sessions.claim(tx, caller, turn) for turn in queued]
    results = [turn_result(ledger, turn) for turn in again]
    for handle in chosen:
        ensure_runner(caller, ledger, handle)
    return results


def _has_failed(ledger: Reader, handle: Handle) -> bool:
    last = ledger.last_ended(handle.id)
    return bool(last and last.error and not last.replaced_by and not ledger.head(handle.id))


def _nothing_to_retry(reference: str) -> Refused:
    which = reference if "#" in reference else f"the last turn of {reference}"
    message = f"{which} has neither failed nor been stopped"
    return Refused(ErrorCode.NOTHING_TO_RETRY, message, to_run("wait", reference))


def _to_retry(ledger: Reader, handle: Handle) -> Turn | None:
    """Return the turn that a bare handle name means, or None if the handle is busy.

    That is its last turn or, if that was stopped by an earlier turn's failure, the earlier turn.
    """
    last = ledger.last_ended(handle.id)
    if last is None or ledger.head(handle.id):
        return None
    return ledger.turn(handle.id, last.behind) if last.behind else last


def _requeue(tx: Transaction, handle: Handle, first: Turn, timeout: float | None) -> list[Turn]:
    if first.handle_id != handle.id:
        return []
    cause = tx.turn(handle.id, first.behind) if first.behind else first
    run = [cause, *tx.stopped_behind(handle.id, cause.number)]
    # The first turn may have succeeded just as it was being stopped. It is then not run again.
    again = [turn for turn in run[run.index(first) :] if turn.error and turn.state.ended]
    if first.behind and cause.may_have_acted and cause.error and cause.state.ended:
        again[0] = tx.update(first, replaces=cause.number)
    for turn in again:
        if turn.role:
            from bridge.phanes.roles import give_role_again

            give_role_again(tx, handle, turn)
    return [queueing.requeue(tx, handle, turn, timeout) for turn in again]
