"""The four lines of a closed batch's record."""

from typing import NamedTuple

from bridge.model.effort import Effort, higher
from bridge.phanes.batch import elevation, selffix, triggers
from bridge.phanes.batch.events import Began, Disposed, Disposition, Role
from bridge.phanes.batch.state import State


class Persistence(NamedTuple):
    spawns: int
    resumes: int
    recycles: int


def own_session_resumes(state: State, worker: str) -> int:
    """The resumes of that worker's present generation in the orchestrator's own session."""
    turns = sum(began.turn_id is None and began.worker == worker for began, _ in state.turns)
    return (turns - 1) % (state.opened.max_resumes + 1)


def records(state: State, diffs_folder: str) -> list[str]:
    return [_sizing(state), _mode(state), _persistence(state, diffs_folder), _effort(state)]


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
    executed = sum(progress.executed for progress in state.steps)
    return f"Batch sizing: estimated {estimated}, executed {executed} ({change}), {basis}."


def _mode(state: State) -> str:
    mode = f"per-step ({state.ungrouped_because})" if state.ungrouped_because else "grouped"
    ids = ", ".join(progress.step.id for progress in state.steps)
    return f"Batch mode: {mode}, steps {ids}, chain turns {state.chain_turns}."


def _persistence(state: State, folder: str) -> str:
    critic, producers = _persistence_of(state, Role.CRITIC), _persistence_of(state, Role.PRODUCER)
    passes = sum(began.role is Role.SECURITY for began, _ in state.turns)
    fixes = len(state.self_fixes) + len(selffix.unattached(state))
    return (
        f"Persistence: critic {critic.spawns} spawn + {critic.resumes} resumes "
        f"({critic.recycles} recycles); security {passes} passes; "
        f"producers {producers.spawns} spawns + {producers.resumes} resumes "
        f"({state.reflect_loops} reflect); self-fixes {fixes} (diffs in {folder})."
    )


def _persistence_of(state: State, role: Role) -> Persistence:
    """A worker's first turn is its spawn, and each further generation of it is a recycle."""
    workers: dict[tuple[int | None, str | None], list[int]] = {}
    for began, ended in state.turns:
        if began.role is role:
            earlier = workers.setdefault((began.handle_id, began.worker), [])
            # A worker in the orchestrator's own session is taken to retire when it is told to.
            counted = len(earlier) // (state.opened.max_resumes + 1)
            earlier.append(ended.generation or counted)
    turns = sum(map(len, workers.values()))
    recycles = sum(len(set(generations)) - 1 for generations in workers.values())
    return Persistence(len(workers), turns - len(workers), recycles)


def _effort(state: State) -> str:
    opened, fired = state.opened, f"{len(triggers.fired(state))} fired"
    if state.dispositions:
        fired += ": " + "; ".join(map(_outcome, state.dispositions))
    levels: dict[str, Effort] = {}
    for began, _ in state.turns:
        levels[_name(began)] = higher(began.effort, levels.get(_name(began), began.effort))
    resolved = ", ".join(f"{name}={level}" for name, level in levels.items())
    return (
        f"Effort: baseline {opened.baseline} ({'declared' if opened.declared else 'assumed'}), "
        f"triggers {fired}, "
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
