"""Reads where each task stands from the ledger and the branch.

A task is read again only when its handle has a new event. So the reads for one task don't grow with
the size of the file. Only the plan, which is in memory, goes through all the tasks at each change.
"""

from collections.abc import Iterable

from bridge.checks import foreground
from bridge.invocation.live_progress import progress_of
from bridge.lifecycle.approvals import open_requests
from bridge.lifecycle.publishing import known_secrets
from bridge.lifecycle.reports import turn_result
from bridge.model.changes import Change
from bridge.model.codes import ErrorCode
from bridge.model.endings import TurnError
from bridge.model.errors import BridgeError
from bridge.model.hints import Hint, advise, to_run
from bridge.model.states import TurnState
from bridge.model.tasks import TaskResult, TaskState
from bridge.model.tool_calls import ToolRequest, outline
from bridge.rules.masking import mask
from bridge.rules.task_plan import CUT_SHORT, Phase, Standing
from bridge.runs.context import Context
from bridge.runs.run_branch import RunBranch
from bridge.runs.workers import checksum
from bridge.store import run_queries
from bridge.store.rows import Handle, Run, Turn

_ENDED_BADLY = (Phase.CUT_SHORT, Phase.FAILED, Phase.UNCHANGED)


class Board:
    """Holds each task's standing, handle and error, by the name of that task's handle."""

    def __init__(self, context: Context, run: Run, branch: RunBranch) -> None:
        self._context, self._ledger, self._run, self._branch = context, context.ledger, run, branch
        self.began_at = run_queries.last_event_id(self._ledger)
        """The id of the last event before this call of `run`."""
        self._read_to = self.began_at
        self._refusals: dict[str, tuple[int, BridgeError]] = {}
        self.requests = self._open_requests()
        self.standings: dict[str, Standing] = {}
        self.handles: dict[str, Handle] = {}
        self.errors: dict[str, TurnError | None] = {}
        for name in context.file.order:
            self.read(name, is_first_look=True)

    def refresh(self) -> list[str]:
        """Read the tasks to which something has happened, and return them, the earliest first."""
        news = run_queries.with_events_after(self._ledger, self._read_to)
        self._read_to = max(news.values(), default=self._read_to)
        asked, self.requests = self.requests, self._open_requests()
        names = [name for name in news if name in self.standings]
        names += {one.handle for one in asked} ^ {one.handle for one in self.requests}
        for name in (changed := list(dict.fromkeys(names))):
            self.read(name)
        return changed

    def note_refusal(self, name: str, refusal: BridgeError) -> None:
        """Fail a task until it has another turn. The next call of `run` tries it again."""
        self._refusals[name] = self.standings[name].ended, refusal

    def read(self, name: str, is_first_look: bool = False) -> None:
        task, before = self._context.file.tasks[name], self.standings.get(name, Standing())
        with self._ledger.frozen():
            handle = next(reversed(self._handles_of(name)), None)
            turn = handle and self._ledger.last_ended(handle.id)
            is_idle = bool(handle and not self._ledger.has_work(handle.id))
            phase, error = self._phase(name, handle, turn, is_idle)
        ended = turn.ending_id if turn else 0
        is_same_ending = before.is_left_over and before.ended == ended
        is_edited = error is not None and error.code == ErrorCode.PROMPT_EDITED
        is_left_over = phase in _ENDED_BADLY and (is_first_look or is_same_ending or is_edited)
        can_close = bool(handle and is_idle and (handle.closed_at is None or handle.worktree))
        refused_at, refusal = self._refusals.get(name, (None, None))
        if refusal and refused_at == ended and (is_idle or not handle):
            is_left_over = can_close = False
            if phase is not Phase.LANDED:
                phase = Phase.CUT_SHORT if refusal.code in CUT_SHORT else Phase.FAILED
                error = self._error(refusal.code, refusal.message, refusal.advice)
        self.standings[name] = Standing(
            task.after, task.allow_unchanged, phase, can_close, ended, is_left_over
        )
        self.errors[name] = error
        if handle:
            self.handles[name] = handle

    def result(
        self, name: str, state: TaskState, blocker: str | None, turns: list[Turn]
    ) -> TaskResult:
        ledger, tasks = self._ledger, self._context.file.tasks
        result = TaskResult(tasks[name].name, name, state, self._branch.landed.get(name))
        result = result._replace(
            error=self.errors[name], blocked_by=blocker and tasks[blocker].name
        )
        if not (handles := self._handles_of(name)):
            return result
        handle, secrets = handles[-1], known_secrets(handles[-1])
        running = ledger.running(handle.id)
        live_cost = progress_of(ledger, running).cost_usd if running else 0.0
        landed = handle.task.changes if handle.task else ()
        error = result.error
        return result._replace(
            error=error and error._replace(message=mask(error.message, secrets)),
            cost_usd=round(sum(one.cost_usd for one in handles) + live_cost, 8),
            cost_partial=any(one.unknown_costs for one in handles),
            duration_s=round(sum(turn.run_s for turn in turns), 3),
            reworks=sum(turn.reworks for turn in turns),
            changes=list(landed if result.commit else _changes_of(turns)),
            denied=[mask(outline(call), secrets) for turn in turns for call in turn.denied],
        )

    def turns_of(self, name: str) -> list[Turn]:
        handle = self.handles.get(name)
        return run_queries.turns_of(self._ledger, handle) if handle else []

    def _handles_of(self, name: str) -> list[Handle]:
        return run_queries.handles_of_task(self._ledger, self._run, name)

    def _open_requests(self) -> list[ToolRequest]:
        tasks = self._context.file.tasks
        return [one for one in open_requests(self._ledger) if one.handle in tasks]

    def _phase(
        self, name: str, handle: Handle | None, turn: Turn | None, is_idle: bool
    ) -> tuple[Phase, TurnError | None]:
        if name in self._branch.landed:
            return Phase.LANDED, None
        if not (handle and handle.task):
            return Phase.NEW, None
        if not (is_idle and turn):
            return self._busy_phase(handle), None
        task, retry = self._context.file.tasks[name], to_run(*self._context.again, "--retry")
        is_unchanged = handle.is_unchanged_after(turn)
        if handle.closed_at is not None and not is_unchanged:
            message = "it was closed before it had landed"
            return Phase.FAILED, self._error(ErrorCode.HANDLE_CLOSED, message, retry)
        if handle.task.prompt != checksum(task.prompt):
            message = "its prompt was edited after it had started"
            return Phase.FAILED, self._error(ErrorCode.PROMPT_EDITED, message, retry)
        if is_unchanged:
            return Phase.UNCHANGED, None
        cause = self._ledger.cause_of(turn)
        result = turn_result(self._ledger, cause)
        if cause.state is not TurnState.DONE:
            return Phase.CUT_SHORT if _was_cut_short(handle, cause) else Phase.FAILED, result.error
        if task.options.get("strict") and (shortfall := result.shortfall):
            hint = advise("see {}", ["logs", name])
            return Phase.FAILED, self._error(shortfall.code, shortfall.message, hint)
        return Phase.READY, None

    def _busy_phase(self, handle: Handle) -> Phase:
        if foreground.run_outside_turn(self._ledger, handle):
            return Phase.LANDING
        if any(one.handle == handle.name for one in self.requests):
            return Phase.ASKING
        head = self._ledger.head(handle.id)
        error = head.error if head and head.state is TurnState.QUEUED else None
        if error and error.code == ErrorCode.USAGE_LIMIT:
            return Phase.LIMITED
        return Phase.WORKING

    def _error(self, code: str, message: str, hint: Hint) -> TurnError:
        return TurnError(ErrorCode(code), message, self._ledger.project.worded(hint))


def _was_cut_short(handle: Handle, turn: Turn) -> bool:
    code, own_limit = turn.error and turn.error.code, handle.profile.max_cost
    if code == ErrorCode.CHECK_FAILED and turn.checks:
        return turn.checks[-1].killed or turn.checks[-1].cut_short
    if code == ErrorCode.BUDGET and own_limit and handle.cost_usd >= own_limit:
        return False
    return code in CUT_SHORT


def _changes_of(turns: Iterable[Turn]) -> list[Change]:
    """Return each file that the turns changed, as the first of them to do so changed it."""
    found = {one.path: one for turn in reversed(list(turns)) for one in turn.changes or ()}
    return sorted(found.values())
