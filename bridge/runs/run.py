"""One call of `run`, from reading its file to its result."""

import os
import time

from bridge.api.handles.stop import stop
from bridge.api.turns.wait import Wait
from bridge.callers.caller import Caller, refuse_workers
from bridge.claude.launch.command import find_claude
from bridge.model.codes import WarningCode
from bridge.model.tasks import RunResult, TaskResult, TaskState
from bridge.rules.task_plan import Policy
from bridge.runner.liveness import has_runner
from bridge.runner.open_ledger import create_ledger, open_ledger
from bridge.runner.poll_ledger import polls
from bridge.runner.start import refuse_sandbox
from bridge.runs import base_check, claim, ending
from bridge.runs.context import Context, Watcher
from bridge.runs.loop import PAUSE_S, Loop
from bridge.runs.preflight import validated
from bridge.runs.report import Report
from bridge.runs.run_branch import RunBranch
from bridge.runs.task_file import TaskFile
from bridge.store import run_queries
from bridge.store.config import load_settings
from bridge.tracking.repositories import as_refusal

_RUNNERS_EXIT_S = 10


def as_planned(file: TaskFile) -> RunResult:
    """Return the result of a dry run, whose tasks are in an order in which they can start."""
    return _unstarted(file, file.order)


def run(
    caller: Caller, path: object, name: object, retry: bool, wait_for: float, watcher: Watcher
) -> RunResult:
    """Work through a task file. A refusal before any task has started is raised."""
    deadline = time.monotonic() + wait_for
    file, settings = validated(caller, path, name), load_settings(caller.project, caller.env)
    find_claude(settings.claude, caller.cwd, caller.env)
    refuse_sandbox(caller.env)
    parallel = file.parallel or settings.max_in_flight
    if "max_in_flight" not in settings.sources:  # only a cap that someone has set beats the file
        settings = settings._replace(max_in_flight=max(parallel, settings.max_in_flight))
    settings = settings._replace(on_limit=file.on_limit or settings.on_limit)
    given = os.fspath(path) if isinstance(path, str | os.PathLike) else file.path
    again = ["run", file.path if given.startswith("-") else given]
    again += ["--name", file.name] if name else []
    with open_ledger(caller.project, to_write=True) as ledger, as_refusal(f"run {file.name}"):
        refuse_workers(caller, ledger)
        create_ledger(ledger)
        context = Context(caller, ledger, file, settings, watcher, again, [])
        with claim.take_lock(context):
            watcher.began(file)
            if parallel > (cap := settings.max_in_flight):
                message = f"parallel is {parallel}, but the setting max_in_flight allows {cap}"
                context.warn(WarningCode.PARALLEL_CAPPED, message)
            try:
                return _run(context, Policy(min(parallel, cap), retry), deadline)
            except (KeyboardInterrupt, SystemExit):  # in a Python caller
                _stop_workers(context)
                raise


def _run(context: Context, policy: Policy, deadline: float) -> RunResult:
    file, row, report = context.file, claim.find_run(context), Report(context)
    branch = RunBranch(context, row) if row.has_branch else None
    claim.remove_unfinished_worktrees(context)
    has_work = branch is None or not branch.landed.keys() >= file.tasks.keys()
    if file.check not in (None, row.passed_check) and has_work and not file.allow_failing_base:
        if early := _check_base(context, branch.tip() if branch else str(row.base), deadline):
            return _unstarted(file, list(file.tasks), early)._replace(warnings=context.warnings)
        row = row._replace(passed_check=file.check)
    row = claim.store_run(context, row)
    base_check.clear(context)
    loop = Loop(context, row, branch or RunBranch(context, row), report, policy)
    ran_out = loop.work(deadline)
    if not context.watcher.wants_stop():
        return loop.result(ran_out)
    _stop_workers(context)
    return loop.result(ran_out, ending.stopped(context))


def _check_base(context: Context, commit: str, deadline: float) -> ending.Ending | None:
    """Raise if the check fails. Return an ending if the call must end before the check has."""
    base_check.begin(context, commit)
    wait = Wait(context.caller, [base_check.handle_name(context)], fresh=True)
    bound = deadline - time.monotonic()
    for _ in polls(context.ledger, bound, PAUSE_S, context.watcher.wants_stop, eager=True):
        if context.watcher.wants_stop():
            _stop_workers(context)
            return ending.stopped(context)
        if wait.poll(context.ledger):
            base_check.require_pass(context, commit)
            return None
        context.watcher.waiting()
    return ending.still_running(context)


def _stop_workers(context: Context) -> None:
    """Stop all that this run has started, and wait until its runners have left too."""
    ledger, base = context.ledger, base_check.handle_name(context)
    row = run_queries.named_run(ledger, context.file.name)
    own = [one for one in ledger.handles() if one.name == base or (row and one.run_id == row.id)]
    if busy := [one.name for one in own if ledger.has_work(one.id)]:
        stop(context.caller, busy, "its run was told to end")
    base_check.clear(context)
    for _ in polls(ledger, _RUNNERS_EXIT_S):
        if not any(has_runner(ledger.project, one.id) for one in own):
            return


def _unstarted(file: TaskFile, order: list[str], end: ending.Ending | None = None) -> RunResult:
    tasks = [TaskResult(file.tasks[one].name, one, TaskState.PENDING) for one in order]
    return RunResult(file.name, file.branch, 0.0, None, tasks, *end or ())
