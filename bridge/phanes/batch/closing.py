"""Closing a batch: the conditions, the four record lines and the receipt."""

from typing import Any, NamedTuple

from bridge.phanes.batch import elevation
from bridge.phanes.batch.chains import NEXT, unfinished
from bridge.phanes.batch.events import Began, Closed, Disposed, Disposition, Role
from bridge.phanes.batch.state import State
from bridge.rules.effort import Effort, higher
from bridge.rules.errors import Refused
from bridge.rules.hints import advise, to_run


class Persistence(NamedTuple):
    spawns: int
    resumes: int
    recycles: int


def close(state: State, early: bool, summary: str | None, busy: bool) -> Closed:
    if busy or state.in_flight:
        message = "a batch can't close with a turn in flight"
        raise Refused("turn_in_flight", message, to_run("wait"))
    if pending := elevation.undisposed(state):
        step, letter = pending[0]
        raise Refused(
            "trigger_undisposed",
            f"trigger {step}/{letter} ({elevation.TRIGGERS[letter]}) has no disposition",
            advise("run {} with --elevate or --decline", ["batch", "trigger", step, letter]),
        )
    if (left := unfinished(state)) and not early and not state.failed:
        message = f"the chain of step {left[0]} is unfinished"
        raise Refused(
            "chain_unfinished", message, NEXT._replace(words=f"{NEXT.words}, or close with --early")
        )
    return Closed(summary)


def own_session_resumes(state: State, worker: str) -> int:
    """The resumes of that worker's present generation in the orchestrator's own session."""
    turns = sum(began.turn_id is None and began.worker == worker for began, _ in state.turns)
    return (turns - 1) % (state.opened.max_resumes + 1)


def records(state: State, diffs_folder: str) -> list[str]:
    return [_sizing(state), _mode(state), _persistence(state, diffs_folder), _effort(state)]


def receipt(state: State) -> dict[str, Any]:
    applied = [progress.step.id for progress in state.steps if progress.applied]
    left = [state.progress[step] for step in unfinished(state)]
    rejected = (p for p in left if p.loops and not p.applied and Role.EXECUTOR not in p.ready)
    failed = state.failed or next(rejected, None)
    blockers = [f"{p.step.id}: {p.failure}" for p in state.steps if p.failure]
    blockers += [f"{p.step.id}: closed before its {p.ready[0]}" for p in left]
    return {
        "steps_completed": applied,
        "verdict": "fail" if failed else "pass",
        "failed_step": failed.step.id if failed else "none",
        "ss_written": (state.closed and state.closed.summary) or "none",
        "report_paths": [ended.report_path for _, ended in state.turns if ended.report_path],
        "register_lines": {
            "latest": applied[-1] if applied else "none",
            "next": next((step.id for step in state.opened.plan if step.id not in applied), "done"),
            "blockers": "; ".join(blockers) or "none",
        },
    }


def _sizing(state: State) -> str:
    estimated, resized = state.opened.size, state.resized
    change = "unchanged"
    if resized and resized.clamp:
        change = resized.outcome
    elif state.size != estimated:
        change = "grown" if state.size > estimated else "shrunk"
    basis = "on no recommendation"
    if resized:
        basis = f"on {resized.by}'s recommendation of {resized.asked}: {resized.reason.rstrip('.')}"
    return f"Batch sizing: estimated {estimated}, executed {state.size} ({change}), {basis}."


def _mode(state: State) -> str:
    mode = f"per-step ({state.ungrouped_because})" if state.ungrouped_because else "grouped"
    ids = ", ".join(progress.step.id for progress in state.steps)
    return f"Batch mode: {mode}, steps {ids}, chain turns {state.chain_turns}."


def _persistence(state: State, folder: str) -> str:
    critic, producers = _persistence_of(state, Role.CRITIC), _persistence_of(state, Role.PRODUCER)
    passes = sum(began.role is Role.SECURITY for began, _ in state.turns)
    return (
        f"Persistence: critic {critic.spawns} spawn + {critic.resumes} resumes "
        f"({critic.recycles} recycles); security {passes} passes; "
        f"producers {producers.spawns} spawns + {producers.resumes} resumes "
        f"({state.reflect_loops} reflect); self-fixes {len(state.self_fixes)} (diffs in {folder})."
    )


def _persistence_of(state: State, role: Role) -> Persistence:
    """A worker's first turn is its spawn, and each further generation of it is a recycle."""
    workers: dict[tuple[int | None, str | None], list[int]] = {}
    for began, ended in state.turns:
        if began.role is role:
            earlier = workers.setdefault((began.handle_id, began.worker), [])
            earlier.append(ended.generation or len(earlier) // (state.opened.max_resumes + 1))
    turns = sum(map(len, workers.values()))
    recycles = sum(len(set(generations)) - 1 for generations in workers.values())
    return Persistence(len(workers), turns - len(workers), recycles)


def _effort(state: State) -> str:
    opened, triggers = state.opened, elevation.fired(state)
    outcomes = "; ".join(map(_outcome, state.dispositions))
    levels: dict[str, Effort] = {}
    for began, _ in state.turns:
        levels[_name(began)] = higher(began.effort, levels.get(_name(began), began.effort))
    resolved = ", ".join(f"{name}={level}" for name, level in levels.items())
    return (
        f"Effort: baseline {opened.baseline} ({'declared' if opened.declared else 'assumed'}), "
        f"triggers {len(triggers)} fired{outcomes and f': {outcomes}'}, "
        f"elevations {elevation.spent(state)} of {elevation.BUDGET}, resolved {resolved or 'none'}"
    )


def _name(began: Began) -> str:
    return began.worker or began.role


def _outcome(one: Disposed) -> str:
    said = {
        Disposition.ELEVATED: f"elevated {one.agent}",
        Disposition.DECLINED: f"declined: {one.reason}",
        Disposition.REFUSED: "refused: budget",
    }
    return f"{one.step}/{one.letter} {said[one.disposition]}"
