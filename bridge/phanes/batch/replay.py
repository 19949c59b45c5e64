"""A batch's state, as a pure function of its events."""

from collections.abc import Sequence

from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.phanes.batch.events import (
    REVIEWERS,
    Began,
    Closed,
    Disposed,
    Disposition,
    Edited,
    Ended,
    Event,
    Opened,
    Resized,
    Role,
    SelfFixed,
)
from bridge.phanes.batch.state import Progress, State, chain


def replay(events: Sequence[Event]) -> State:
    opened, *later = events
    assert isinstance(opened, Opened)
    state = State(opened, {step.id: Progress(step, chain(step)[:1]) for step in opened.plan})
    begun_since_warnings = False
    for event in later:
        match event:
            case Resized():
                state.resized, state.may_confirm = event, event.from_report
            case Disposed():
                # It stands in for a free elevation whose handle has since lost its session.
                free = Disposed(event.step, event.letter, Disposition.ELEVATED, event.agent)
                state.dispositions = [*(one for one in state.dispositions if one != free), event]
            case Began():
                state.in_flight[event.turn_id], state.may_confirm = event, False
                begun_since_warnings = True
            case Ended():
                if begun_since_warnings:
                    state.warnings, begun_since_warnings = [], False
                state.warnings += [
                    TurnWarning(WarningCode.REPORT, remark) for remark in event.remarks
                ]
                state.warnings += event.warnings
                began = state.in_flight.pop(event.turn_id)
                if event.reported:
                    _take_report(state, began, event)
                elif began.role is Role.EXECUTOR and event.turn_id is not None:
                    for step in began.steps:
                        state.progress[step].uncounted.append(event.turn_id)
            case SelfFixed():
                state.self_fixes.append(event)
            case Edited():
                state.edits[event.turn_id] = event
            case Closed():
                state.closed = event
                _take_back(state, event.unmerged, "applied in a worktree that was not merged")
                _take_back(state, event.undone, "applied by a turn that was undone")
    return state


def _take_back(state: State, steps: Sequence[str], failure: str) -> None:
    for progress in (state.progress[step] for step in steps):
        progress.applied, progress.ready, progress.failure = False, [], failure


def _take_report(state: State, began: Began, ended: Ended) -> None:
    role, number, sent_back = began.role, len(state.turns), []
    state.turns.append((began, ended))
    if role is Role.SCOUT:
        return
    for step in began.steps:
        progress, passed = state.progress[step], ended.passed.get(step, role not in REVIEWERS)
        _note_turn(progress, began)
        if role not in progress.ready:
            # It is a further producer, or a check beside this one has sent the step back.
            if not passed:
                progress.sent_back_by.append(number)
        elif role is Role.EXECUTOR and step == ended.failed_step:
            progress.ready, progress.failure = [], "the executor could not apply it"
            break  # the steps after it don't count
        elif passed:
            _advance(progress, role)
            if step in ended.assumed:
                progress.caveats.append(f"outcome_assumed for its {role}")
            if ended.unverified:
                progress.caveats.append("VISUAL: UNVERIFIED")
        else:
            sent_back.append(progress)
    for progress in sent_back:
        _send_back(progress, number, state.opened.max_reflect_loops)
    if any(not progress.failure for progress in sent_back):
        state.reflect_loops += 1


def _note_turn(progress: Progress, began: Began) -> None:
    if began.worker:
        progress.workers[began.role] = began.worker
        if began.role is Role.PRODUCER:
            progress.producers.add(began.worker)
    if began.role is Role.SECURITY:
        progress.security_done = True
    if began.role is Role.EXECUTOR:
        progress.executed, progress.uncounted = True, []


def _advance(progress: Progress, role: Role) -> None:
    roles = chain(progress.step)
    later = roles[roles.index(role) + 1 :]
    if progress.security_done and Role.SECURITY in later:
        later.remove(Role.SECURITY)
    if role is Role.CRITIC:
        progress.sent_back_by = []
    if role is Role.EXECUTOR:
        progress.applied, progress.ready = True, later  # the checks after it run in any order
    elif progress.applied:
        progress.ready.remove(role)
    else:
        progress.ready = later[:1]


def _send_back(progress: Progress, by_turn: int, max_loops: int) -> None:
    progress.loops += 1
    progress.applied, progress.caveats, progress.sent_back_by = False, [], [by_turn]
    progress.ready = chain(progress.step)[:1]
    if progress.loops > max_loops:
        progress.ready, progress.failure = [], f"still fix_required after {max_loops} Reflect loops"
        progress.executed = True
