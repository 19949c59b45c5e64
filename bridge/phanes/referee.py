"""The `batch` commands. Each is recorded whole, or refused whole."""

import time
from collections.abc import Sequence
from dataclasses import replace

from bridge.callers.caller import Caller
from bridge.invocation.stop import end_aborted
from bridge.lifecycle.handles import close_all
from bridge.model import parsing
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import did_you_mean
from bridge.phanes.batch import access, briefs, chains, closing, elevation, sizing, triggers
from bridge.phanes.batch.commands import arguments
from bridge.phanes.batch.commands.opening import open_batch as open_batch
from bridge.phanes.batch.commands.recording import record_turn as record_turn
from bridge.phanes.batch.commands.self_fixing import self_fix as self_fix
from bridge.phanes.batch.events import Disposition, Role
from bridge.phanes.batch.journal import Journal
from bridge.phanes.batch.unmerged import undone_steps, unmerged_steps
from bridge.phanes.batch.view import View as View
from bridge.phanes.batch.view import size_warnings, view
from bridge.phanes.roles import names_of
from bridge.runner.open_ledger import open_ledger
from bridge.store.ledger import Ledger
from bridge.store.reader import Reader
from bridge.store.rows import Handle
from bridge.tracking.closing import remove_worktrees, unmerged_among


def status(caller: Caller) -> View:
    """The open batch, or else the last one with its record."""
    with access.reading(caller, closed_too=True) as batch:
        return view(batch)


def brief(caller: Caller, role: str, steps: str | Sequence[str] | None) -> View:
    """What the bridge would add to the prompt of that turn."""
    part, ids = arguments.role(role), arguments.steps(steps)
    with access.reading(caller) as batch:
        ordered = chains.check_turn(batch.state, part, ids, None)
        text = briefs.brief(batch.state, part, ordered)
        return {"batch": batch.batch.id, "role": part, "steps": ordered, "brief": text}


def open_batch_now(ledger: Ledger) -> View | None:
    """The open batch, with the turns that have ended in it, whether or not they are recorded."""
    with ledger.frozen():
        return view(access.current(ledger)) if ledger.open_batch() else None


def record_ended_turns(ledger: Ledger) -> None:
    with ledger.frozen():
        is_behind = ledger.open_batch() and access.current(ledger).unsaved
    if is_behind:
        with ledger.write() as tx:
            if tx.open_batch():
                access.current(tx).save(tx)


def resize(caller: Caller, size: int, by: str, reason: str, context_heavy: bool) -> View:
    size = parsing.checked("the size", size, parsing.whole_number(1))
    by, reason = arguments.words("--by", by), arguments.words("--reason", reason)

    def renegotiate(batch: Journal) -> list[TurnWarning]:
        resized = sizing.renegotiate(batch.state, size, by, reason, batch.busy(), context_heavy)
        batch.add(resized)
        if resized.clamp:
            return [TurnWarning(WarningCode.CLAMPED, f"the size stays: {resized.clamp}")]
        return size_warnings(batch.state)

    return access.change(caller, renegotiate)


def trigger(caller: Caller, step: str, letter: str, agent: str | None, reason: str | None) -> View:
    step = arguments.words("the step", step)
    letter = parsing.checked("the trigger", letter, parsing.one_of(triggers.MEANINGS))

    def dispose(batch: Journal) -> list[TurnWarning]:
        state = batch.state
        if agent is None:
            disposed = elevation.decline(state, step, letter, arguments.words("--decline", reason))
        else:
            name = arguments.words("--elevate", agent).lower()
            disposed = elevation.elevate(state, step, letter, name, _is_still_high(batch, name))
        paid = replace(disposed, spends=True)
        if disposed not in state.dispositions and paid not in state.dispositions:
            batch.add(disposed)
        if disposed.disposition is Disposition.REFUSED:
            said = f"both elevations are spent, so {agent} is not elevated"
            return [TurnWarning(WarningCode.REFUSED, said)]
        known = {*Role, *(name for one in batch.ledger.handles() for name in names_of(one))}
        if disposed.spends and disposed.agent not in known:
            guess = did_you_mean(disposed.agent, known)
            said = f"{agent} is no role, open handle or agent of one{guess}"
            return [TurnWarning(WarningCode.UNKNOWN_AGENT, said)]
        return []

    return access.change(caller, dispose)


def close_batch(caller: Caller, early: bool, summary: str | None) -> View:
    summary = arguments.words("--summary", summary) if summary is not None else None
    with open_ledger(caller.project, to_write=True) as ledger:
        unmerged = unmerged_among(ledger, _handles_of_open_batch(ledger), caller.env)
        with ledger.frozen():
            missing = unmerged_steps(access.current(ledger), caller.env)
        with ledger.write() as tx, access.editing(tx) as batch:
            own = [handle for handle in batch.handles() if handle.id not in unmerged]
            flagged = view(batch)["warnings"]
            closed = closing.close(batch.state, early, summary, batch.busy(), missing)
            batch.add(replace(closed, undone=undone_steps(batch)))
            close_all(tx, own, force=False)
            tx.update(batch.batch, closed_at=time.time())
            for handle_id in unmerged:
                tx.update(tx.handle(handle_id), batch_id=None)
        end_aborted(ledger, own)
        flagged += remove_worktrees(ledger, own, caller.env)
        flagged += [
            TurnWarning(WarningCode.LEFT_OPEN, f"{work}, so it stays open")
            for work in unmerged.values()
        ]
        return view(batch, *flagged)


def _handles_of_open_batch(ledger: Reader) -> list[Handle]:
    batch = ledger.open_batch()
    return [handle for handle in ledger.handles() if batch and handle.batch_id == batch.id]


def _is_still_high(batch: Journal, agent: str) -> bool:
    """Whether a handle of that name, agent or role still has a session at the higher level."""
    state = batch.state
    in_role = {began.handle_id for began, _ in state.turns if began.role == agent}
    for handle in batch.ledger.handles():
        if handle.id in in_role or agent in names_of(handle):
            generation = batch.ledger.latest_generation(handle.id)
            high_enough = generation.effort.rung >= elevation.elevated_level(state).rung
            if generation.is_live and high_enough:
                return True
    return False
