"""A batch as every `batch` command prints it: all that an orchestrator needs to go on."""

import hashlib
from contextlib import suppress
from typing import Any

from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import InvalidInput
from bridge.phanes.batch import briefs, chains, closing, elevation, record_lines, triggers
from bridge.phanes.batch.events import Opened, Role
from bridge.phanes.batch.journal import Journal
from bridge.phanes.batch.plan import Tier, lookahead
from bridge.phanes.batch.state import Progress, State
from bridge.store.files import read_project_file

View = dict[str, Any]


def view(journal: Journal, *warnings: TurnWarning) -> View:
    state = journal.state
    ids = [progress.step.id for progress in state.steps]
    due = [] if state.closed else chains.due(state)
    screens, viewports = briefs.visual_scope(state, dict(due).get(Role.VISUAL, []))
    undisposed = triggers.undisposed(state)
    shown = {
        "batch": journal.batch.id,
        "state": _standing(state),
        "strict": state.opened.strict,
        "steps": ids,
        "mode": "per-step" if state.ungrouped_because else "grouped",
        "mode_reason": state.ungrouped_because or "T1 or T2, no security step, no overlap",
        "lookahead": lookahead(state.opened.plan, state.size),
        "due": [turn._asdict() for turn in due],
        "chain_turns": state.chain_turns,
        "planned_turns": chains.planned_turns(state),
        "baseline": state.opened.baseline,
        "progress": [_progress(progress) for progress in state.steps],
        "in_flight": [
            {"role": began.role, "steps": began.steps, "handle": began.worker}
            for began in state.in_flight.values()
        ],
        "renegotiation": state.resized,
        "undisposed": [{"step": step, "letter": letter} for step, letter in undisposed],
        "trigger_meanings": {letter: triggers.MEANINGS[letter] for _, letter in undisposed},
        "dispositions": state.dispositions,
        "elevations": elevation.spent(state),
        "screens": screens,
        "viewports": viewports,
        "approved_diffs": briefs.approved_diffs(state, ids),
        "reports": [
            {"role": began.role, "steps": began.steps, "worker": began.worker, "path": path}
            for began, ended in state.turns
            if (path := ended.report_path)
        ],
        "warnings": list(warnings),
    }
    if state.closed:
        lines = record_lines.records(state, journal.ledger.project.shown(journal.folder))
        return shown | {"records": lines, "receipt": closing.receipt(state)}
    lasting = _plan_changes(state.opened) + state.warnings
    if state.may_confirm and (resized := state.resized):
        said = f"{resized.by} recommended a size of {resized.asked}; {resized.outcome}"
        lasting.append(TurnWarning(WarningCode.RENEGOTIATED, said))
        lasting += size_warnings(state)
    return shown | {"warnings": [*warnings, *lasting]}


def size_warnings(state: State) -> list[TurnWarning]:
    """For when the batch gets its size."""
    large = [progress.step.id for progress in state.steps if progress.step.tier is Tier.T3]
    if not large or state.size == 1:
        return []
    message = f"Phanes runs a T3 step alone, but this batch of {state.size} has {', '.join(large)}"
    return [TurnWarning(WarningCode.T3_NOT_ALONE, message)]


def sha256_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _standing(state: State) -> str:
    if state.closed:
        return "closed"
    return "failed" if state.failed else "open"


def _plan_changes(opened: Opened) -> list[TurnWarning]:
    with suppress(InvalidInput):
        if (
            sha256_of(read_project_file(opened.plan_path, "the plan", ErrorCode.BAD_PLAN))
            == opened.plan_sha256
        ):
            return []
    message = f"the plan {opened.plan_path} has changed; the batch keeps to the one it opened with"
    return [TurnWarning(WarningCode.PLAN_CHANGED, message)]


def _progress(progress: Progress) -> dict[str, Any]:
    return {
        "step": progress.step.id,
        "waits_for": progress.ready,
        "applied": progress.applied,
        "sent_back": progress.loops,
        "failure": progress.failure,
        "workers": {str(role): worker for role, worker in progress.workers.items()},
    }
