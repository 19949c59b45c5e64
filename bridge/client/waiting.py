"""The wait loop that `Bridge` and `AsyncBridge` share, and the calls that are built on it.

The calls are written once, as coroutines. `AsyncBridge` awaits them. `Bridge` gives them to
`run_blocking`, which needs no event loop because a `BlockingWaiter` never suspends.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

from bridge.api.changes import merge as merging
from bridge.api.changes import resolve as resolving
from bridge.api.handles.approvals import decide, decide_if_open
from bridge.api.handles.messages import tell
from bridge.api.map import Fanout
from bridge.api.turns.deliver import deliver, with_batch
from bridge.api.turns.find import find_turn
from bridge.api.turns.request import Terms, Verb
from bridge.api.turns.submit import submit
from bridge.api.turns.wait import RequestScope, Wait
from bridge.callers.caller import Caller
from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.errors import Exit, InvalidInput
from bridge.model.options import Time, TurnRef
from bridge.model.results import TurnResult
from bridge.model.tool_calls import Decision, ToolRequest
from bridge.runner.open_ledger import open_ledger
from bridge.runner.poll_ledger import polls
from bridge.store.ledger import Ledger
from bridge.util.values import as_json_data

T = TypeVar("T")
P = ParamSpec("P")
Callback = Callable[[ToolRequest], object]


class Waiter(ABC):
    """Runs the calls that wait for a worker. A subclass says how to do work, and how to pause."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    @abstractmethod
    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function that uses the disk or starts a process."""

    @abstractmethod
    async def until(self, is_over: Callable[[Ledger], bool], deadline: float) -> None:
        """Poll the ledger until `is_over` is true, or until the monotonic `deadline`."""

    async def call_back(self, on_request: Callback, request: ToolRequest) -> object:
        return on_request(request)

    async def deliver(self, results: list[TurnResult]) -> list[TurnResult]:
        await self.with_ledger(lambda ledger: deliver(ledger, self._caller, results))
        return results

    async def with_ledger(self, work: Callable[[Ledger], T]) -> T:
        return self._open_and_work(work)

    def _open_and_work(self, work: Callable[[Ledger], T]) -> T:
        with open_ledger(self._caller.project) as ledger:
            return work(ledger)

    async def collect(
        self, wait: Wait, bound: float, on_request: Callback | None = None
    ) -> list[TurnResult]:
        """Wait up to `bound` seconds, let `on_request` decide requests, and deliver the turns."""
        deadline = time.monotonic() + bound
        while True:
            await self.until(wait.poll, deadline)
            results = await self.with_ledger(
                lambda ledger: with_batch(ledger, wait.results(ledger))
            )
            if on_request is None or not (request := _own_request(results, wait)):
                return await self.deliver(results)
            answer = await self.call_back(on_request, request)
            if answer is None:  # the request stays open, and the wait ends after one more look
                wait.left_open.append(request)
                on_request, deadline = None, 0.0
            else:
                await self.run(decide_if_open, self._caller, request, answer)

    async def ask(
        self,
        handle: TurnRef,
        prompt: object,
        options: Mapping[str, object],
        terms: Terms,
        wait_for: Time | None,
        on_request: Callback | None,
    ) -> TurnResult:
        bound, terms = wait_bound(wait_for), terms._replace(approvals=on_request is not None)
        turn = await self.run(submit, self._caller, Verb.ASK, handle, prompt, options, terms)
        wait = Wait(self._caller, [turn.ref], fresh=True, stops_for=_request_scope(on_request))
        return (await self.collect(wait, bound, on_request))[0]

    async def wait(
        self,
        turns: Iterable[TurnRef],
        first: bool,
        wait_for: Time | None,
        on_request: Callback | None,
    ) -> list[TurnResult]:
        wait = Wait(
            self._caller, references(turns), first=first, stops_for=_request_scope(on_request)
        )
        return await self.collect(wait, wait_bound(wait_for), on_request)

    async def numbered(self, turns: Iterable[TurnRef]) -> list[str]:
        """Return each turn once, as `handle#number`, so that a later turn can't take its place."""
        named = references([turns] if isinstance(turns, str | TurnResult) else turns)

        def look_up(ledger: Ledger) -> list[str]:
            found = [find_turn(ledger, one) for one in named]
            return [f"{ledger.handle(turn.handle_id).name}#{turn.number}" for turn in found]

        return list(dict.fromkeys(await self.with_ledger(look_up)))

    async def next_to_end(self, turns: list[str], on_request: Callback | None) -> list[TurnResult]:
        stops_for: RequestScope = "own" if on_request else "none"
        wait = Wait(self._caller, turns, first=True, stops_for=stops_for, singly=True)
        while True:  # the callback may leave a request open, and still decides the others
            results = await self.collect(wait, math.inf, on_request)
            if results[0].state.ended:
                return results

    async def map(
        self,
        prompts: Iterable[object],
        options: Mapping[str, object],
        spawned: set[int],
        on_request: Callback | None,
    ) -> list[TurnResult]:
        approvals = on_request is not None
        fanout = await self.run(Fanout, self._caller, prompts, options, approvals, spawned)
        while running := await self.run(fanout.top_up):
            fanout.take(await self.next_to_end(running, on_request))
        return await self.run(fanout.finish)

    async def decide(
        self, handle: str, request: int, decision: Decision, wait: bool, wait_for: Time | None
    ) -> TurnResult:
        bound = wait_bound(wait_for)
        turn = await self.run(decide, self._caller, handle, request, decision)
        if not wait and wait_for is None:
            return turn
        return (await self.collect(Wait(self._caller, [turn.ref]), bound))[-1]

    async def resolve(
        self,
        handle: TurnRef,
        force: bool,
        no_check: bool,
        close: bool,
        wait: bool,
        wait_for: Time | None,
    ) -> TurnResult:
        name, bound = parsing.handle_name(handle), wait_bound(wait_for)
        waits = wait or wait_for is not None
        if close and not waits:
            message = "resolve merges only after its turn"
            raise InvalidInput(ErrorCode.USAGE, message, "give wait=True with close=True")
        asked = self._caller, name, force, no_check
        if close:
            started, trial = await self.run(resolving.resolve_if_needed, *asked)
        else:
            started, trial = await self.run(resolving.resolve, *asked), None
        if started and not waits:
            return started
        awaited = Wait(
            self._caller, [started.ref if started else name], fresh=bool(started), stops_for="all"
        )
        turn = (await self.collect(awaited, bound))[-1]
        if not close or (started and turn.exit_code is not Exit.OK):
            return turn
        done = await self.run(merging.merge, self._caller, name, True, force, no_check, trial)
        return turn._replace(merge=as_json_data(done))

    async def tell(
        self, handle: str, message: object, wait: bool, wait_for: Time | None
    ) -> TurnResult:
        bound = wait_bound(wait_for)
        turn, as_turn = await self.run(tell, self._caller, handle, message)
        if not wait and wait_for is None:
            return turn
        return (await self.collect(Wait(self._caller, [turn.ref], follow=not as_turn), bound))[-1]


class BlockingWaiter(Waiter):
    """Does all its work, and sleeps, in the calling thread."""

    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return work(*args, **kwargs)

    async def until(self, is_over: Callable[[Ledger], bool], deadline: float) -> None:
        with open_ledger(self._caller.project) as ledger:
            for _ in polls(ledger, deadline - time.monotonic()):
                if is_over(ledger):
                    return


def run_blocking(call: Coroutine[Any, Any, T]) -> T:
    """Run a call of a `BlockingWaiter` to its end, and return its result."""
    try:
        call.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("a BlockingWaiter never suspends")


def references(turns: Iterable[TurnRef]) -> tuple[str, ...]:
    return tuple(map(parsing.reference_of, turns))


def wait_bound(wait_for: Time | None) -> float:
    """Return the longest time to wait, in seconds."""
    if isinstance(wait_for, int | float):
        return max(0.0, wait_for)  # the time left until a caller's deadline may be negative
    return math.inf if wait_for is None else parsing.checked("wait_for", wait_for, parsing.seconds)


def _request_scope(on_request: Callback | None) -> RequestScope:
    return "all" if on_request is None else "own"


def _own_request(results: Sequence[TurnResult], wait: Wait) -> ToolRequest | None:
    """Return an open request of these turns. A turn ahead of them has its own caller to decide."""
    own = (one for turn in results for one in turn.requests if one.ref == turn.ref)
    return next((one for one in own if one not in wait.left_open), None)
