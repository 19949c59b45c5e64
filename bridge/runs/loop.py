"""The loop of `run`: take every step that is due, wait for news, and repeat."""

import math
import time
from collections.abc import Iterable

from bridge.api.turns.deliver import mark_delivered
from bridge.api.turns.wait import Wait
from bridge.checks import foreground
from bridge.invocation import budget
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import TurnError
from bridge.model.errors import BridgeError, StorageError
from bridge.model.tasks import RunResult, TaskResult, TaskState
from bridge.rules import task_plan
from bridge.rules.task_plan import Action, Phase, Policy
from bridge.runner.poll_ledger import polls
from bridge.runs import ending, workers
from bridge.runs.board import Board
from bridge.runs.context import Context
from bridge.runs.landing import Landing
from bridge.runs.report import Report
from bridge.runs.run_branch import BranchUnusable, RunBranch
from bridge.store.rows import Process, Run
from bridge.supervision.process import is_running
from bridge.tracking.repositories import as_refusal

PAUSE_S = 0.1


class Loop:
    """Works through a run's tasks in one call. Its mappings go by the name of a task's handle."""

    def __init__(
        self, context: Context, run: Run, branch: RunBranch, report: Report, policy: Policy
    ) -> None:
        self._context, self._ledger, self._run = context, context.ledger, run
        self._branch, self._report, self._policy = branch, report, policy
        self._board = Board(context, run, branch)
        self._landing = Landing(context, branch)
        self._results: dict[str, TaskResult] = {}
        self._waits: dict[str, Wait] = {}
        """The wait that keeps a runner alive, for each task that is at work."""
        self._checks: dict[str, Process] = {}
        """The running check of each task that is landing."""
        self._endings: dict[tuple[str, int], ErrorCode | None] = {}
        """The error code of each turn that has ended in this call, by its task and its event."""
        self._obstacles: list[TurnError] = []
        self._requests_told: set[tuple[str, int]] = set()
        self._take_in(context.file.order, is_first_look=True)

    def work(self, deadline: float) -> bool:
        """Go on until nothing can, or the watcher wants a stop. True if the deadline came first."""
        watcher, standings = self._context.watcher, self._board.standings
        for _ in polls(self._ledger, math.inf, PAUSE_S, self._has_news, eager=True):
            self._look()
            while not watcher.wants_stop() and (step := self._next_step()):
                self._take(*step)
                self._look()
                if time.monotonic() >= deadline and task_plan.must_wait(standings):
                    return True
            if watcher.wants_stop() or not task_plan.must_wait(standings):
                break
            if time.monotonic() >= deadline:
                return True
            watcher.waiting()
        return False

    def result(self, ran_out: bool, forced: ending.Ending | None = None) -> RunResult:
        """Write the report a last time, and return how the call has ended."""
        context, board = self._context, self._board
        if forced:
            self._policy = self._policy._replace(may_land=False)
        self._take_in(board.refresh())
        for task in self._tasks():
            if task.state is TaskState.RUNNING:
                self._tell(task.handle, task.state, None)
        tasks = self._tasks()
        end = forced or ending.ending_of(
            context, board.standings, tasks, self._obstacles, board.requests, ran_out
        )
        cost = budget.spent_by_run(self._ledger, self._run.id)
        self._report.write(tasks, cost, end.error.message if end.error else "")
        name, branch, path = self._run.name, self._run.branch, self._report.path
        return RunResult(name, branch, cost, path, tasks, *end, board.requests, context.warnings)

    def _has_news(self) -> bool:
        has_exited = any(not is_running(self._ledger, one) for one in self._checks.values())
        return has_exited or self._context.watcher.wants_stop()

    def _look(self) -> None:
        for process in self._checks.values():
            foreground.look(self._ledger, process)
        for wait in self._waits.values():
            wait.poll(self._ledger)
        if changed := self._board.refresh():
            self._take_in(changed)

    def _next_step(self) -> tuple[Action, str] | None:
        step = task_plan.next_step(self._board.standings, self._policy)
        costs_money = step and step[0] in (Action.START, Action.GO_ON)
        settings = self._context.settings
        if costs_money and (fault := budget.exhausted(self._ledger, settings, self._run.id)):
            self._hold(ending.outage(self._context, fault.code, fault.message))
            return self._next_step()
        return step

    def _take(self, action: Action, name: str) -> None:
        context, landed = self._context, set(self._branch.landed)
        task, handle = context.file.tasks[name], self._board.handles.get(name)
        try:
            with as_refusal(f"go on with {name}"):
                if handle and action is Action.LAND:
                    self._landing.advance(task, self._ledger.fresh(handle))
                elif handle and action is Action.CLOSE:
                    self._landing.close(handle)
                else:
                    self._give_work(name)
        except BranchUnusable as refusal:
            hint = self._ledger.project.worded(refusal.advice)
            self._hold(TurnError(ErrorCode(refusal.code), refusal.message, hint))
            self._policy = self._policy._replace(may_land=False)
        except StorageError:
            raise
        except BridgeError as refusal:
            self._board.note_refusal(name, refusal)
            if action is Action.CLOSE:
                context.warn(WarningCode.LEFT_OPEN, f"{name} stays open: {refusal.message}")
        # Someone else's commits may have brought trailers too.
        changed = [name, *(self._branch.landed.keys() - landed) & self._board.standings.keys()]
        for one in changed:
            self._board.read(one)
        self._take_in(changed)

    def _give_work(self, name: str) -> None:
        task, handle = self._context.file.tasks[name], self._board.handles.get(name)
        tip = self._branch.tip()
        if name in self._branch.landed:
            return
        if handle and handle.closed_at is None:
            if self._board.standings[name].phase is not Phase.CUT_SHORT:
                self._landing.bring_up_to_date(handle, tip)
            workers.go_on(self._context, task, handle)
        else:
            workers.start(self._context, self._run, task, tip)

    def _hold(self, obstacle: TurnError) -> None:
        """Start no further task in this call. Those that are under way may end and land."""
        self._obstacles.append(obstacle)
        self._policy = self._policy._replace(may_start=False)

    def _take_in(self, changed: Iterable[str], is_first_look: bool = False) -> None:
        """Follow the tasks that the board has read again, and tell the watcher and the report."""
        changed = list(changed)
        for name in changed:
            self._follow(name, is_first_look)
        has_ended = False
        states = task_plan.states_of(self._board.standings, self._policy)
        for name, (state, blocker) in states.items():
            is_new = name not in self._results or self._results[name].state is not state
            if is_new or (state is not TaskState.RUNNING and name in changed):
                has_ended |= self._tell(name, state, blocker)
        for request in self._board.requests:
            if (request.handle, request.id) not in self._requests_told:
                self._requests_told.add((request.handle, request.id))
                self._context.watcher.asked(request)
        if has_ended or is_first_look:
            self._report.write(self._tasks(), self._ledger.cost_of_run(self._run.id))

    def _follow(self, name: str, is_first_look: bool) -> None:
        standing, handle = self._board.standings[name], self._board.handles.get(name)
        if handle is None:
            return
        self._checks.pop(name, None)
        if standing.phase is Phase.LANDING and (check := self._ledger.running_process(handle.id)):
            self._checks[name] = check
        if standing.phase not in (Phase.WORKING, Phase.ASKING, Phase.LIMITED):
            self._waits.pop(name, None)
        elif name not in self._waits:
            self._waits[name] = Wait(self._context.caller, [name], fresh=not is_first_look)
        is_new_ending = (
            standing.ended > self._board.began_at and (name, standing.ended) not in self._endings
        )
        if is_new_ending and name not in self._waits:
            self._note_ending(name, standing.ended)

    def _note_ending(self, name: str, ended: int) -> None:
        error = self._board.errors[name]
        self._endings[name, ended] = error.code if error else None
        if error is None or self._board.standings[name].phase is not Phase.CUT_SHORT:
            return
        if error.code == ErrorCode.BUDGET or task_plan.is_outage([*self._endings.values()]):
            self._hold(ending.outage(self._context, error.code, error.message, error.resets_at))

    def _tell(self, name: str, state: TaskState, blocker: str | None) -> bool:
        """Work out a task's result, and pass it on. True if the task has just ended."""
        before, turns = self._results.get(name), self._board.turns_of(name)
        now = self._results[name] = self._board.result(name, state, blocker, turns)
        self._report.note(now, self._board.handles.get(name), turns)
        if state is (before.state if before else TaskState.PENDING):
            return False
        self._context.watcher.changed(now)
        if state in (TaskState.PENDING, TaskState.RUNNING):
            return False
        mark_delivered(self._ledger, self._context.caller, turns)
        return True

    def _tasks(self) -> list[TaskResult]:
        return [self._results[name] for name in self._context.file.tasks]
