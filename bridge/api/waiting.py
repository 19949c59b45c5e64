"""Waiting for turns to end, and keeping a runner on them meanwhile. A wait never ends a turn."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from bridge.api.caller import Caller
from bridge.rules import parsing
from bridge.rules.errors import BridgeError, InvalidInput, StorageError
from bridge.rules.results import TurnResult
from bridge.runner.recovery import recover_orphans
from bridge.runner.start import needs_runner, start_runner
from bridge.store.files import read_end
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.reports import turn_result
from bridge.store.rows import Turn

_TICK_S = 0.1
_FASTEST_POLL_S, _SLOWEST_POLL_S = 0.001, 0.01
_CARE_S = 0.5
_MAX_RESTARTS = 5


def find_turn(ledger: Ledger, reference: str) -> Turn:
    name, number = parsing.turn_reference(reference)
    newest = ledger.turn(ledger.named_handle(name).id)
    if turn := newest if number is None else ledger.find_turn(name, number):
        return turn
    message = f"{name} has no turn {number}; its newest is {newest.number}"
    raise InvalidInput("unknown_turn", message, f"run `phanes-bridge result {name}`")


def current(ledger: Ledger, reference: str) -> TurnResult:
    """That turn as it stands. It is settled if it has ended, but nothing is launched."""
    recover_orphans(ledger)
    return _with_verdict(ledger, find_turn(ledger, reference))


class Wait:
    """One wait for the turns named, or for every undelivered one. `poll` it until it is over."""

    def __init__(
        self, caller: Caller, references: Sequence[str], first: bool = False, attended: bool = False
    ) -> None:
        """`first` ends it with the first turn to end. `attended`: a runner was just started."""
        self._caller, self._references, self._first = caller, references, first
        self._turns: list[Turn] | None = None
        self._care_at = time.monotonic() + (_CARE_S if attended else 0.0)
        self._restarts: dict[tuple[int, int, int], int] = {}

    def poll(self, ledger: Ledger) -> bool:
        turns = self._refresh(ledger)
        if time.monotonic() >= self._care_at:
            self._replace_dead_runners(ledger, turns)
        ended = [turn.state.ended for turn in turns]
        return all(ended) or (self._first and any(ended))

    def results(self, ledger: Ledger) -> list[TurnResult]:
        """The turns as they stand. One that has not ended says what it is doing."""
        turns = self._refresh(ledger)
        ended = [turn for turn in turns if turn.state.ended]
        return [_with_verdict(ledger, turn) for turn in (ended if self._first and ended else turns)]

    def pending(self) -> list[Turn]:
        return [turn for turn in self._turns or [] if not turn.state.ended]

    def _refresh(self, ledger: Ledger) -> list[Turn]:
        if self._turns is None:
            named = {turn.id: turn for turn in (find_turn(ledger, ref) for ref in self._references)}
            self._turns = list(named.values()) or ledger.undelivered()
        else:
            self._turns = [t if t.state.ended else ledger.fresh(t) for t in self._turns]
        return self._turns

    def _replace_dead_runners(self, ledger: Ledger, turns: list[Turn]) -> None:
        # Settling here, and not in the new runner, shows the caller any fault of the disk.
        recover_orphans(ledger)
        with ledger.transaction():
            handle_ids = {turn.handle_id for turn in turns}
            unattended = [ledger.handle(one) for one in handle_ids if needs_runner(ledger, one)]
        heads = {turn.handle_id: turn for turn in reversed(turns) if not turn.state.ended}
        restarts = {}
        for handle in unattended:
            head = heads.get(handle.id)
            stage = (handle.id, head.id, head.launches) if head else (handle.id, 0, 0)
            restarts[stage] = self._restarts.get(stage, 0) + 1
            if restarts[stage] > _MAX_RESTARTS:
                log = HandleFiles(ledger.project, handle).runner_log
                cause = read_end(log).rpartition("\n")[2] or "it says nothing"
                message = f"the runner of {handle.name} keeps dying: {cause}"
                raise BridgeError(
                    "runner_failed", message, f"read {log}, then run `phanes-bridge doctor`"
                )
            start_runner(ledger, handle, self._caller.env, may_fork=False)
        self._restarts = restarts
        self._care_at = time.monotonic() + _CARE_S * max(restarts.values(), default=1)


def block(
    ledger: Ledger, over: Callable[[Ledger], bool], bound: float, on_tick: Callable[[], None] | None
) -> None:
    """Return when `over` says so or after `bound` seconds. It is asked at every commit."""
    started = time.monotonic()
    deadline = started + bound
    revision = ledger.revision()
    while not over(ledger) and (now := time.monotonic()) < deadline:
        if on_tick:
            on_tick()
        next_tick = min(now + _TICK_S, deadline)
        # The longer a turn has taken, the less a millisecond more matters.
        pause = min(max((now - started) / 200, _FASTEST_POLL_S), _SLOWEST_POLL_S)
        while time.monotonic() < next_tick and revision == (revision := ledger.revision()):
            time.sleep(pause)


def _with_verdict(ledger: Ledger, turn: Turn) -> TurnResult:
    result = turn_result(ledger, turn)
    return result if turn.state.ended else result._replace(verdict=doing(ledger, turn))


def doing(ledger: Ledger, turn: Turn) -> str:
    """The short verdict on a turn that has not ended."""
    from bridge.ops.snapshot import take_snapshots
    from bridge.ops.verdict import verdict_of

    (snapshot,) = take_snapshots(ledger, [ledger.handle(turn.handle_id)])
    phrase = verdict_of(ledger, snapshot).phrase
    ahead = snapshot.turn.number < turn.number
    return f"queued behind {snapshot.ref}, which is {phrase}" if ahead else phrase


def deliver(ledger: Ledger, results: Iterable[TurnResult]) -> list[Turn]:
    """Call once the caller has the endings. At worst, a failure here delivers them again."""
    marked = []
    with suppress(StorageError), ledger.transaction():
        for result in results:
            turn = ledger.find_turn(result.handle, result.turn)
            if turn and turn.state.ended and turn.state is result.state and not turn.delivered:
                marked.append(ledger.update(turn, delivered=True))
    return marked


def take_back(ledger: Ledger, marked: list[Turn]) -> None:
    """Undo a `deliver` whose endings never reached the caller."""
    with ledger.transaction():
        for turn in marked:
            ledger.update(turn, delivered=False)
