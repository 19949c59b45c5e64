"""Moves a checked turn on, in a transaction: to its check, to a rework, or to its ending."""

import os
import shutil

from bridge.lifecycle import messages, turns
from bridge.model import events
from bridge.model.checks import Failure, Stage
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.prompts import built_in, fill
from bridge.rules.reworks import Allowance, Decision, decide
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.rows import Handle, Turn
from bridge.util.atomic_write import write_whole
from bridge.util.formatting import plural


def command_of(handle: Handle, turn: Turn) -> str | None:
    """Return the command that must pass for this turn, if there is one."""
    return None if turn.no_check else handle.profile.check


def is_checked(handle: Handle, turn: Turn) -> bool:
    """True if the worker's answer is not enough for the turn to be done."""
    return command_of(handle, turn) is not None or bool(handle.profile.protect)


def await_check(tx: Transaction, turn: Turn, stop_asked: bool) -> None:
    """Keep an answered turn running until its check, unless it was stopped just as it answered."""
    turn = tx.update(turn, stage=Stage.CHECK, error=None, hint=None)
    if stop_asked:
        end_stopped(tx, turn)


def end_stopped(tx: Transaction, turn: Turn) -> None:
    name, successor = tx.handle(turn.handle_id).name, turn.replaced_by
    how = f"cut short for {name}#{successor}" if successor else "stopped before its check passed"
    turns.end(tx, turn, Fault(ErrorCode.STOPPED, f"it was {how}"))


def conclude(tx: Transaction, turn: Turn, failure: Failure | None) -> None:
    """End the turn or send it back to its worker. `failure` is None if its files have passed."""
    handle, turn = tx.handle(turn.handle_id), tx.fresh(turn)
    used, time_left_s = turn.attempts.reworks, turn.timeout - turn.run_s
    allowance = Allowance(used, handle.profile.reworks, time_left_s, retried=turn.gave_up)
    decision = decide(failure, allowance)
    turn = tx.update(turn, gave_up=decision is Decision.GIVE_UP)
    if failure is None:
        turns.end(tx, turn, None)
    elif decision is Decision.REWORK:
        _rework(tx, handle, turn, failure)
    else:
        message = f"{_why_it_gave_up(failure, allowance)}{failure.message}"
        turns.end(tx, turn, Fault(failure.code, message, hint=failure.hint))


def _rework(tx: Transaction, handle: Handle, turn: Turn, failure: Failure) -> None:
    assert failure.request
    files = HandleFiles(tx.project, handle)
    # A batch takes the outcome from the end of the answer, which will now be the rework's.
    parts = [failure.request, fill(built_in("rework-report"))] if turn.role else [failure.request]
    write_whole(files.rework(turn.number), "\n\n".join(parts).encode())
    if os.path.exists(files.answer(turn.number)):
        shutil.copy(files.answer(turn.number), files.earlier_answers(turn.number))
    messages.put_in_next_prompt(tx, handle, turn, "message-during-check")
    attempts = turn.attempts._replace(reworks=turn.attempts.reworks + 1)
    tx.update(
        turn, stage=Stage.REWORK, reworks=turn.reworks + 1, attempts=attempts, may_have_acted=False
    )
    tx.log(handle.id, events.Rework(turn.reworks + 1, failure.code), turn.number)


def _why_it_gave_up(failure: Failure, allowance: Allowance) -> str:
    if failure.request and allowance.time_left_s <= 0:
        return "with no time left for a rework, "
    if not allowance.reworks_used:
        return ""
    after = f"after {plural(allowance.reworks_used, 'rework')}"
    return (
        f"{after}, the last of which changed no file, " if failure.changed_nothing else f"{after}, "
    )
