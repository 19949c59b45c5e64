"""Waiting for turns to end, and keeping a runner on them meanwhile. A wait never ends a turn."""

import time
from collections.abc import Sequence
from typing import Literal

from bridge.api.turns.find import find_turn
from bridge.callers.caller import Caller
from bridge.callers.sessions import own_turns
from bridge.lifecycle import approvals
from bridge.lifecycle.awaited_handles import handles_awaited
from bridge.lifecycle.reports import turn_result
from bridge.model.codes import ErrorCode
from bridge.model.errors import BridgeError
from bridge.model.hints import advise
from bridge.model.results import TurnResult
from bridge.model.tool_calls import ToolRequest
from bridge.runner.liveness import needs_runner
from bridge.runner.start import start_runner
from bridge.store import faults
from bridge.store.files import read_end
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn

RequestScope = Literal["all", "own", "none"]
"""Which requests end a wait: all that block its turns, only those turns' own, or none."""

_CHECK_RUNNERS_S = 0.5
_MAX_RESTARTS = 5


def as_they_stand(ledger: Ledger, turns: Sequence[Turn]) -> list[TurnResult]:
    """Return the turns' current results. An unfinished turn's result says what it is doing."""
    results = [turn_result(ledger, turn) for turn in turns]
    if all(turn.state.ended for turn in turns):
        return results
    from bridge.diagnosis.unfinished import with_live_facts

    return with_live_facts(ledger, list(zip(turns, results, strict=True)))


class SameLedger:
    """Detects that the ledger was replaced between two polls of a wait that reopens it."""

    def __init__(self) -> None:
        self._uid: str | None = None

    def check(self, ledger: Reader) -> None:
        location = ledger.location()
        uid = location.uid if location else None
        if self._uid not in (None, uid):
            raise faults.gone(ledger.project)
        self._uid = uid


class Wait:
    """One wait for the turns named, or the caller's undelivered ones. `poll` it to its end."""

    def __init__(
        self,
        caller: Caller,
        references: Sequence[str],
        *,
        first: bool = False,
        fresh: bool = False,
        follow: bool = False,
        stops_for: RequestScope = "all",
        singly: bool = False,
    ) -> None:
        """`first` ends the wait when one turn ends. `fresh` says a runner has just been started.

        With `follow`, the wait continues to the turn that a late message becomes. With `singly`,
        `results` returns only the turn that ended first, so that the others stay undelivered.
        """
        self._caller, self._references, self._first = caller, references, first
        self._follow, self._stops_for = follow, stops_for
        self._singly = singly
        self.left_open: list[ToolRequest] = []
        """The requests that the caller has declined to decide."""
        self._ledger = SameLedger()
        self._turns: list[Turn] | None = None
        self.pending: list[Turn] = []
        self._check_runners_at = time.monotonic() + (_CHECK_RUNNERS_S if fresh else 0.0)
        self._restarts: dict[tuple[int, int, int], int] = {}

    def poll(self, ledger: Ledger) -> bool:
        """True if the wait is over: the turns have ended, or a request needs a decision."""
        turns = self._chosen(ledger)
        unfinished = ledger.unfinished_ids()
        self.pending = [turn for turn in self.pending if turn.id in unfinished]
        if self._follow and not self.pending and (number := ledger.fresh(turns[0]).follow_up):
            turns.append(ledger.turn(turns[0].handle_id, number))
            self.pending, self._follow = turns[1:], False
        for handle_id, fault in ledger.unsettled.items():
            if any(turn.handle_id == handle_id for turn in self.pending):
                raise fault
        if time.monotonic() >= self._check_runners_at:
            self._replace_dead_runners(ledger, _with_awaited(ledger, turns))
        some_ended = len(self.pending) < len(turns)
        return not self.pending or (self._first and some_ended) or self._needs_decision(ledger)

    def results(self, ledger: Ledger) -> list[TurnResult]:
        turns = [ledger.fresh(turn) for turn in self._chosen(ledger)]
        ended = [turn for turn in turns if turn.state.ended]
        if self._singly and ended:
            ended = [min(ended, key=lambda turn: turn.ending_id)]
        return as_they_stand(ledger, ended if self._first and ended else turns)

    def _needs_decision(self, ledger: Reader) -> bool:
        asked = [one for one in approvals.open_requests(ledger) if one not in self.left_open]
        if not asked or self._stops_for == "none":
            return False
        if self._stops_for == "own":
            own = {(ledger.handle(turn.handle_id).name, turn.number) for turn in self.pending}
            return any((request.handle, request.turn) in own for request in asked)
        one_of_each = {turn.handle_id: turn for turn in self.pending}.values()
        return any(approvals.blocking_requests(ledger, turn, asked) for turn in one_of_each)

    def _chosen(self, ledger: Reader) -> list[Turn]:
        self._ledger.check(ledger)
        if self._turns is None:
            named = {turn.id: turn for turn in (find_turn(ledger, ref) for ref in self._references)}
            self._turns = list(named.values()) or own_turns(
                self._caller, ledger, ledger.undelivered()
            )
            self.pending = list(self._turns)
        return self._turns

    def _replace_dead_runners(self, ledger: Ledger, handle_ids: set[int]) -> None:
        restarts = {}
        for handle in (ledger.handle(one) for one in handle_ids if needs_runner(ledger, one)):
            head = ledger.head(handle.id)
            stage = (
                (handle.id, head.id, head.launches + len(head.checks))
                if head
                else (handle.id, 0, 0)
            )
            restarts[stage] = self._restarts.get(stage, 0) + 1
            if restarts[stage] > _MAX_RESTARTS:
                raise _keeps_dying(ledger.project, handle)
            start_runner(ledger, handle, self._caller.env)
        self._restarts = restarts
        pause = _CHECK_RUNNERS_S * max(restarts.values(), default=1)
        self._check_runners_at = time.monotonic() + pause


def _with_awaited(ledger: Reader, turns: Sequence[Turn]) -> set[int]:
    own = {turn.handle_id for turn in turns}
    return {one for handle_id in own for one in handles_awaited(ledger, handle_id)}


def _keeps_dying(project: Project, handle: Handle) -> BridgeError:
    log = HandleFiles(project, handle).runner_log
    cause = read_end(log).rpartition("\n")[2] or "its log is empty"
    message = f"the runner of {handle.name} keeps dying: {cause}"
    return BridgeError(
        ErrorCode.RUNNER_FAILED, message, advise(f"read {log}, then run {{}}", ["doctor"])
    )
