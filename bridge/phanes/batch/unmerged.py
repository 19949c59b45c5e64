"""Finds the steps that an executor applied and that the project lacks: unmerged, or undone."""

import os
from collections.abc import Mapping

from bridge.diagnosis.merged_work import MergedWork, Work
from bridge.phanes.batch.events import Began, Role
from bridge.phanes.batch.journal import Journal
from bridge.phanes.batch.state import State
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn
from bridge.tracking.repositories import worktree_path


def unmerged_steps(batch: Journal, env: Mapping[str, str]) -> dict[str, str]:
    """Map each unmerged step to the handle that owns the worktree. This may run git."""
    ledger, work, executors = batch.ledger, MergedWork(env), _last_executors(batch.state)
    last_executor = {step: began.handle_id for step, began in executors.items()}
    found: dict[str, str] = {}
    for turn in ledger.batch_turns(batch.batch.id):
        steps = [step for step in turn.steps if last_executor.get(step) == turn.handle_id]
        if turn.role == Role.EXECUTOR and steps:
            owner = _owner_of_tree(ledger, turn)
            if work.of_turn(ledger, owner, turn) is Work.UNMERGED:
                found |= dict.fromkeys(steps, owner.name)
    return found


def undone_steps(batch: Journal) -> list[str]:
    """Return the applied steps whose last executor's turn has been undone."""
    turns = batch.ledger.batch_turns(batch.batch.id)
    undone = {turn.id for turn in turns if batch.ledger.was_undone(turn)}
    return [step for step, began in _last_executors(batch.state).items() if began.turn_id in undone]


def _last_executors(state: State) -> dict[str, Began]:
    return {
        step: began
        for began, _ in state.turns
        if began.role is Role.EXECUTOR
        for step in began.steps
        if state.progress[step].applied
    }


def _owner_of_tree(ledger: Reader, turn: Turn) -> Handle:
    """Return the handle in whose worktree the turn ran, or else the turn's own handle."""
    tree = os.path.join(ledger.project.root, turn.tree or "")
    for handle in ledger.handles():
        if handle.worktree and worktree_path(ledger.project, handle.worktree) == tree:
            return handle
    return ledger.handle(turn.handle_id)
