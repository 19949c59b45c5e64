"""`Bridge` for asyncio."""

import asyncio
import functools
import inspect
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Mapping
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from bridge.api.handles.approvals import decide_if_open
from bridge.api.handles.digest import Digest, DigestWait
from bridge.api.handles.messages import tell
from bridge.api.handles.stop import stop
from bridge.api.map import Fanout
from bridge.api.monitor.logs import LogFollower
from bridge.api.turns.deliver import Collector, deliver, take_back
from bridge.api.turns.request import Verb
from bridge.api.turns.submit import submit
from bridge.api.turns.wait import RequestScope, Wait
from bridge.client.batch import AsyncBatches
from bridge.client.bridge import (
    FOLLOW_S,
    Bridge,
    Prompt,
    optional_bound,
    own_request,
    references,
    request_scope,
    wait_bound,
)
from bridge.model.options import AnyPath, LaunchOptions, Time, TurnRef
from bridge.model.parsing import named_or_all, reference_of
from bridge.model.results import LogEntry, TurnResult
from bridge.model.tool_calls import Decision, ToolRequest
from bridge.runner.open_ledger import open_ledger
from bridge.store.ledger import Ledger

T = TypeVar("T")
P = ParamSpec("P")
Answer = Decision | bool | None
OnRequest = Callable[[ToolRequest], Answer | Awaitable[Answer]]

_POLL_S = 0.03


def _in_a_thread(
    method: Callable[Concatenate[Bridge, P], T],
) -> Callable[Concatenate["AsyncBridge", P], Coroutine[Any, Any, T]]:
    """For a method of `Bridge` that waits for no worker."""

    @functools.wraps(method)
    async def awaitable(self: "AsyncBridge", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(method, self._sync, *args, **kwargs)

    return awaitable


class AsyncBridge:
    """The methods of `Bridge`, awaitable. All disk and process work is done in threads.

    A wait holds a thread only while it looks at the ledger, so any number can be pending.
    Cancelling one leaves the worker running and its turn undelivered.
    """

    def __init__(
        self, project: AnyPath | None = None, *, env: Mapping[str, str] | None = None
    ) -> None:
        self._sync = Bridge(project, env=env)
        self._caller = self._sync._caller
        self._under_way: list[object] = []
        self.batch = AsyncBatches(self._caller)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        def leave() -> None:
            while self._under_way:  # the thread of a cancelled call may still be spawning
                time.sleep(_POLL_S)
            self._sync.__exit__()

        await asyncio.to_thread(leave)

    spawn = _in_a_thread(Bridge.spawn)
    resume = _in_a_thread(Bridge.resume)
    retry = _in_a_thread(Bridge.retry)
    set = _in_a_thread(Bridge.set)
    diff = _in_a_thread(Bridge.diff)
    undo = _in_a_thread(Bridge.undo)
    merge = _in_a_thread(Bridge.merge)
    resolve = _in_a_thread(Bridge.resolve)
    status = _in_a_thread(Bridge.status)
    problems = _in_a_thread(Bridge.problems)
    history = _in_a_thread(Bridge.history)
    why = _in_a_thread(Bridge.why)
    usage = _in_a_thread(Bridge.usage)
    recycle = _in_a_thread(Bridge.recycle)
    close = _in_a_thread(Bridge.close)

    async def ask(
        self,
        handle: TurnRef,
        prompt: Prompt,
        *,
        wait_for: Time | None = None,
        on_request: OnRequest | None = None,
        **options: Unpack[LaunchOptions],
    ) -> TurnResult:
        bound, decides = wait_bound(wait_for), on_request is not None
        terms = self._sync._terms._replace(approvals=decides)
        turn = await self._run(submit, self._caller, Verb.ASK, handle, prompt, options, terms)
        wait = Wait(self._caller, [turn.ref], fresh=True, stops_for=request_scope(on_request))
        return (await self._collect(wait, bound, on_request))[0]

    async def wait(
        self,
        *turns: TurnRef,
        any: bool = False,
        wait_for: Time | None = None,
        on_request: OnRequest | None = None,
    ) -> list[TurnResult]:
        wait = Wait(self._caller, references(turns), first=any, stops_for=request_scope(on_request))
        return await self._collect(wait, wait_bound(wait_for), on_request)

    async def result(self, turn: TurnRef) -> TurnResult:
        found = await self._with_ledger(
            lambda ledger: Collector(ledger).current(reference_of(turn))
        )
        return (await self._deliver([found]))[0]

    async def as_completed(
        self, turns: Iterable[TurnRef], *, on_request: OnRequest | None = None
    ) -> AsyncIterator[TurnResult]:
        left = await asyncio.to_thread(self._sync._bound, turns)
        while left:
            for turn in await self._next_to_end(left, on_request):
                left.remove(turn.ref)
                yield turn

    async def map(
        self,
        prompts: Iterable[Prompt],
        *,
        on_request: OnRequest | None = None,
        **options: Unpack[LaunchOptions],
    ) -> list[TurnResult]:
        decides, spawned = on_request is not None, self._sync._spawned
        run = await asyncio.to_thread(Fanout, self._caller, prompts, options, decides, spawned)
        while running := await self._run(run.top_up):
            run.take(await self._next_to_end(running, on_request))
        return await asyncio.to_thread(run.finish)

    async def approve(
        self,
        handle: str,
        request: int,
        *,
        always: bool = False,
        wait: bool = False,
        wait_for: Time | None = None,
    ) -> TurnResult:
        bound = optional_bound(wait, wait_for)
        turn = await asyncio.to_thread(self._sync.approve, handle, request, always=always)
        return await self._then(turn, bound)

    async def deny(
        self,
        handle: str,
        request: int,
        *,
        reason: str | None = None,
        wait: bool = False,
        wait_for: Time | None = None,
    ) -> TurnResult:
        bound = optional_bound(wait, wait_for)
        turn = await asyncio.to_thread(self._sync.deny, handle, request, reason=reason)
        return await self._then(turn, bound)

    async def tell(
        self, handle: str, message: Prompt, *, wait: bool = False, wait_for: Time | None = None
    ) -> TurnResult:
        bound = optional_bound(wait, wait_for)
        turn, as_turn = await asyncio.to_thread(tell, self._caller, handle, message)
        return await self._then(turn, bound, follow=not as_turn)

    async def digest(
        self, handle: str, generation: int | None = None, *, wait_for: Time | None = None
    ) -> Digest:
        wait = DigestWait(handle, generation)
        await self._until(wait.poll, time.monotonic() + wait_bound(wait_for))
        return await self._with_ledger(wait.result)

    async def events(
        self,
        handle: str | None = None,
        *,
        since: Time | None = None,
        last: int | None = None,
        follow: bool = False,
    ) -> AsyncIterator[LogEntry]:
        follower = LogFollower(self._caller, handle, last, since)
        while True:
            for entry in await asyncio.to_thread(follower.entries):
                yield entry
            if follower.over or not follow:
                return
            await asyncio.sleep(FOLLOW_S)

    async def stop(self, *handles: TurnRef, all: bool = False) -> list[TurnResult]:
        names = named_or_all(references(handles), all)
        return await self._deliver(await asyncio.to_thread(stop, self._caller, names))

    async def _run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """In a thread that the end of an `async with` waits for."""

        def in_thread() -> T:
            self._under_way.append(work)
            try:
                return work(*args, **kwargs)
            finally:
                self._under_way.remove(work)

        return await asyncio.to_thread(in_thread)

    async def _next_to_end(
        self, turns: list[str], on_request: OnRequest | None
    ) -> list[TurnResult]:
        stops_for: RequestScope = "own" if on_request else "none"
        wait = Wait(self._caller, turns, first=True, stops_for=stops_for, singly=True)
        while True:  # the callback may leave a request open, and still decides the others
            results = await self._collect(wait, math.inf, on_request)
            if results[0].state.ended:
                return results

    async def _then(
        self, turn: TurnResult, bound: float | None, follow: bool = False
    ) -> TurnResult:
        if bound is None:
            return turn
        waiting = Wait(self._caller, [turn.ref], follow=follow)
        return (await self._collect(waiting, bound))[-1]

    async def _collect(
        self, wait: Wait, bound: float, on_request: OnRequest | None = None
    ) -> list[TurnResult]:
        deadline = time.monotonic() + bound
        while True:
            await self._until(wait.poll, deadline)
            results = await self._with_ledger(wait.results)
            if on_request is None or not (request := own_request(results, wait)):
                return await self._deliver(results)
            answer = on_request(request)
            answer = await answer if inspect.isawaitable(answer) else answer
            if answer is None:
                wait.left_open.append(request)
                return await self._deliver(results)
            await asyncio.to_thread(decide_if_open, self._caller, request, answer)

    async def _until(self, over: Callable[[Ledger], bool], deadline: float) -> None:
        while not await self._with_ledger(over) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_S)

    async def _deliver(self, results: list[TurnResult]) -> list[TurnResult]:
        delivery = asyncio.create_task(self._with_ledger(lambda ledger: deliver(ledger, results)))
        try:
            await asyncio.shield(delivery)
        except asyncio.CancelledError:  # its thread can't be stopped, and the caller gets nothing
            marked = await delivery
            await self._with_ledger(lambda ledger: take_back(ledger, marked))
            raise
        return results

    async def _with_ledger(self, work: Callable[[Ledger], T]) -> T:
        def in_thread() -> T:
            with open_ledger(self._caller.project) as ledger:
                return work(ledger)

        return await asyncio.to_thread(in_thread)
