"""The `why` command: explains what a handle is doing, or why its turn failed."""

from collections.abc import Iterator
from dataclasses import replace

from bridge.api.monitor.all_projects import in_each_project
from bridge.api.run_again import run_again
from bridge.api.turns.find import find_turn
from bridge.callers.caller import Caller
from bridge.diagnosis import find_worker, shared_failures
from bridge.diagnosis.handle_view import HandleView, read_handle_view
from bridge.diagnosis.merged_work import MergedWork, Work
from bridge.diagnosis.why import Diagnosis, diagnose
from bridge.model.codes import ErrorCode
from bridge.model.errors import UnknownHandle
from bridge.model.hints import advise
from bridge.runner.open_ledger import open_ledger
from bridge.store.layout import run_lock_path
from bridge.store.ledger import Ledger
from bridge.store.rows import Turn
from bridge.system import locks


def why(caller: Caller, name: str | None) -> list[Diagnosis]:
    """Diagnose the named handle or turn, or the handle of a pid or a session in any project.

    With no name, diagnose every busy handle, the longest quiet first, and then every failure that
    nobody has collected.
    """
    with open_ledger(caller.project) as ledger:
        if name is None:
            return _everything(ledger)
        if not find_worker.is_pid_or_session(name) or ledger.find_handle(name.lower()):
            turn = find_turn(ledger, name)
            view = read_handle_view(ledger, turn.handle_id)
            if "#" in name:
                return [diagnose(ledger, view.about(turn))]
            return [_with_work_to_merge(caller, ledger, view, diagnose(ledger, view))]
    return [_of_pid_or_session(caller, name)]


def _with_work_to_merge(
    caller: Caller, ledger: Ledger, view: HandleView, found: Diagnosis
) -> Diagnosis:
    """Add how finished work gets delivered: by `diff` and `merge`, or for a task by `run`."""
    handle = view.handle
    if view.busy or view.turn.error:
        return found
    if handle.task:
        return _with_landing(ledger, view, found)
    if not handle.worktree:
        return found
    if MergedWork(caller.env).of_handle(ledger, handle, view.turn) is not Work.UNMERGED:
        return found
    steps = [ledger.project.command(verb, handle.name) for verb in ("diff", "merge")]
    summary = f"{found.summary} Its work is not merged."
    return replace(found, summary=summary, next_steps=[*steps, *found.next_steps])


def _with_landing(ledger: Ledger, view: HandleView, found: Diagnosis) -> Diagnosis:
    """Say whether a finished task has landed. If it can still land, lead to `run`."""
    handle, project = view.handle, ledger.project
    assert handle.task
    assert handle.run_id
    run = ledger.run(handle.run_id)
    again = run_again(project, run)
    if handle.is_unchanged_after(view.turn):
        outcome, again = "It changed nothing, so nothing has landed", [*again, "--retry"]
    else:
        outcome = f"Its work has {'landed' if handle.task.commit else 'not landed'}"
    is_under_way = locks.is_held(run_lock_path(project, run.name))
    steps = [] if handle.closed_at is not None or is_under_way else [project.command(*again)]
    summary = f"{found.summary} {outcome} on {run.branch}."
    return replace(found, summary=summary, next_steps=[*steps, *found.next_steps])


def _everything(ledger: Ledger) -> list[Diagnosis]:
    views = [read_handle_view(ledger, handle.id) for handle in ledger.handles()]
    found = [diagnose(ledger, view) for view in views if view.busy]
    found.sort(key=lambda diagnosis: -(diagnosis.quiet_s or 0.0))
    failures = {one.handle_id: one for one in ledger.uncollected_failures()}
    groups = shared_failures.by_cause(list(failures.values()))
    return found + [_of_failures(ledger, group) for group in groups]


def _of_failures(ledger: Ledger, group: list[Turn]) -> Diagnosis:
    first = diagnose(ledger, read_handle_view(ledger, group[0].handle_id).about(group[0]))
    if len(group) == 1:
        return first
    names = tuple(ledger.handle(turn.handle_id).name for turn in group)
    summary, hint = shared_failures.summary(group, names)
    return replace(first, summary=summary, next_steps=[ledger.project.worded(hint)], handles=names)


def _of_pid_or_session(caller: Caller, wanted: str) -> Diagnosis:
    def look(ledger: Ledger) -> Iterator[Diagnosis]:
        for handle_id in find_worker.handle_ids(ledger, wanted):
            yield diagnose(ledger, read_handle_view(ledger, handle_id))

    for project in in_each_project(caller, lambda unreadable: None, look):
        if found := list(project):
            return found[0]
    message = f"{wanted} is no handle here, and no worker's pid or session in any project"
    hint = advise("run {} to list the handles", ["status", "--all-projects"])
    raise UnknownHandle(ErrorCode.UNKNOWN_HANDLE, message, hint)
