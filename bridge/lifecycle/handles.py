"""Giving a handle work, halting it, and closing it."""

import time

from bridge.lifecycle import handoff, moves, turns
from bridge.rules import endings
from bridge.rules.endings import Code, Fault
from bridge.rules.errors import Refused
from bridge.rules.hints import advise
from bridge.rules.settings import Settings
from bridge.rules.states import TurnState
from bridge.store.ledger import Transaction
from bridge.store.rows import Handle, Turn
from bridge.store.schema import FORMAT
from bridge.system import identity


def check_may_work(handle: Handle) -> None:
    if handle.closed_at is not None:
        hint = advise("run {} to start it afresh", ["spawn", handle.name, "PROMPT"])
        raise Refused("handle_closed", f"{handle.name} is closed", hint)
    if fault := endings.budget_fault(handle.name, handle.cost_usd, handle.profile.max_cost):
        raise Refused(fault.code, fault.message, endings.hint(fault.code, handle.name))


def give_work(tx: Transaction, handle: Handle, settings: Settings) -> Handle:
    """From here on the handle has this caller's settings, and needs a runner of this release."""
    handle = moves.follow(tx, tx.fresh(handle))
    check_may_work(handle)
    # Left as they are where they can be, so that a waiter of an earlier release can read them.
    if settings != handle.settings:
        handle = tx.update(handle, settings=settings)
    return tx.update(handle, format=FORMAT)


def halt(tx: Transaction, handle: Handle) -> list[Turn]:
    """Commit the stop, so that it holds even if we die before the process is ended."""
    queue, invocation = tx.unfinished(handle.id), tx.running(handle.id)
    if invocation and not invocation.abort:
        out_of_reach = not identity.can_see(invocation.namespace)
        tx.update(
            invocation,
            abort=Code.STOPPED,
            aborted_at=time.time(),
            abort_left_to_runner=out_of_reach,
        )
    if queue and queue[0].state is TurnState.RUNNING:
        turns.stop_behind(tx, handle, queue[0])
    elif queue:
        turns.end(tx, queue[0], Fault(Code.STOPPED, "it was stopped while queued"))
    if not invocation and (generation := tx.latest_generation(handle.id)).digest_due:
        handoff.fall_back(tx, generation, "it was stopped")
    return queue


def close_all(tx: Transaction, chosen: list[Handle], force: bool) -> None:
    """Every one, or none if one is busy. What this aborts is then ended by `end_aborted`."""
    for handle in chosen:
        if not force and (head := tx.head(handle.id)):
            raise Refused(
                "turn_unfinished",
                f"{handle.name}#{head.number} is still {head.state}",
                advise("run {}, or close it with --force", ["wait", handle.name]),
            )
    for handle in chosen:
        if handle.closed_at is None:
            turns.close(tx, handle)
        halt(tx, handle)
