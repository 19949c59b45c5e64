"""A batch as every `batch` command prints it: all that an orchestrator needs to go on."""

import hashlib
from contextlib import suppress
from typing import Any

from bridge.phanes.batch import briefs, chains, closing, elevation
from bridge.phanes.batch.events import Opened, Role
from bridge.phanes.batch.journal import Journal
from bridge.phanes.batch.plan import lookahead
from bridge.phanes.batch.state import Progress
from bridge.rules.endings import TurnWarning
from bridge.rules.errors import InvalidInput
from bridge.store.files import read_input


def view(journal: Journal, *warnings: TurnWarning) -> dict[str, Any]:
    state = journal.state
    ids = [progress.step.id for progress in state.steps]
    due = [] if state.closed else chains.due(state)
    screens, viewports = briefs.visual_scope(state, dict(due).get(Role.VISUAL, []))
    shown = {
        "batch": journal.batch.id,
        "state": "closed" if state.closed else "failed" if state.failed else "open",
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
        "undisposed": [{"step": s, "letter": letter} for s, letter in elevation.undisposed(state)],
        "dispositions": state.dispositions,
        "elevations": elevation.spent(state),
        "screens": screens,
        "viewports": viewports,
        "approved_diffs": briefs.approved_diffs(state, ids),
        "warnings": list(warnings),
    }
    if state.closed:
        lines = closing.records(state, journal.ledger.project.shown(diffs_folder(journal)))
        return shown | {"records": lines, "receipt": closing.receipt(state)}
    standing = _plan_changes(state.opened) + [TurnWarning("report", one) for one in state.remarks]
    if state.may_confirm and (resized := state.resized):
        said = f"{resized.by} recommended a size of {resized.asked}; {resized.outcome}"
        standing.append(TurnWarning("renegotiated", said))
    return shown | {"warnings": [*warnings, *standing]}


def diffs_folder(journal: Journal) -> str:
    return f"{journal.state.opened.reports_folder}/batch-{journal.batch.id}"


def sha256_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _plan_changes(opened: Opened) -> list[TurnWarning]:
    with suppress(InvalidInput):
        if sha256_of(read_input(opened.plan_path, "the plan", "bad_plan")) == opened.plan_sha256:
            return []
    message = f"the plan {opened.plan_path} has changed; the batch keeps to the one it opened with"
    return [TurnWarning("plan_changed", message)]


def _progress(progress: Progress) -> dict[str, Any]:
    return {
        "step": progress.step.id,
        "waits_for": progress.ready,
        "applied": progress.applied,
        "sent_back": progress.loops,
        "failure": progress.failure,
        "workers": {str(role): worker for role, worker in progress.workers.items()},
    }
