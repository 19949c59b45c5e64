"""`AsyncBridge`, the Python client for asyncio."""

import asyncio
import functools
import inspect
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Mapping
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from bridge.api.handles.digest import Digest, DigestWait
from bridge.api.handles.stop import stop
from bridge.api.monitor.logs import LogFollower
from bridge.api.turns.deliver import Collector, deliver, take_back
from bridge.callers.caller import Caller
from bridge.client.batch import AsyncBatches
from bridge.client.bridge import FOLLOW_S, Bridge, Prompt
from bridge.client.task_files import run_task_file
from bridge.client.waiting import Callback, Waiter, references, wait_bound
from bridge.model.options import AnyPath, LaunchOptions, Time, TurnRef
from bridge.model.parsing import named_or_all, reference_of
from bridge.model.results import LogEntry, TurnResult
from bridge.model.tasks import RunResult
from bridge.model.tool_calls import Decision, ToolRequest
from bridge.store.ledger import Ledger

T = TypeVar("T")
P = ParamSpec("P")
Answer = Decision | bool | None
OnRequest = Callable[[ToolRequest], Answer | Awaitable[Answer]]

_POLL_S = 0.03


class AsyncWaiter(Waiter):
    """Does its work in threads, and sleeps in the event loop."""

    def __init__(self, caller: Caller) -> None:
        super().__init__(caller)
        self.under_way: list[object] = []
        """The work that threads are doing now. The end of an `async with` waits for it."""

    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def in_thread() -> T:
            self.under_way.append(work)
            try:
                return work(*args, **kwargs)
            finally:
                self.under_way.remove(work)

        return await asyncio.to_thread(in_thread)

    async def until(self, is_over: Callable[[Ledger], bool], deadline: float) -> None:
        while not await self.with_ledger(is_over) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_S)

    async def with_ledger(self, work: Callable[[Ledger], T]) -> T:
        """Call `work` in a thread, with the open ledger.

        The call is left out of `under_way`, which a steady stream of polls would never let empty.
        """
        return await asyncio.to_thread(self._open_and_work, work)

    async def call_back(self, on_request: Callback, request: ToolRequest) -> object:
        answer = on_request(request)
        return await answer if inspect.isawaitable(answer) else answer

    async def deliver(self, results: list[TurnResult]) -> list[TurnResult]:
        delivery = asyncio.create_task(
            self.with_ledger(lambda ledger: deliver(ledger, self._caller, results))
        )
        try:
            await asyncio.shield(delivery)
        except asyncio.CancelledError:  # the thread can't be stopped, and the caller gets nothing
            marked = await delivery
            await self.with_ledger(lambda ledger: take_back(ledger, marked))
            raise
        return results


def _in_a_thread(
    method: Callable[Concatenate[Bridge, P], T],
) -> Callable[Concatenate["AsyncBridge", P], Coroutine[Any, Any, T]]:
    """Make an awaitable of a `Bridge` method that never waits for a worker."""

    @functools.wraps(method)
    async def awaitable(self: "AsyncBridge", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._waiter.run(method, self._sync, *args, **kwargs)

    return awaitable


class AsyncBridge:
    """The methods of `Bridge`, awaitable. All disk and process work is done in threads.

    A wait holds a thread only while it looks at the ledger, so any number can be pending.
    Cancelling a wait leaves the worker running and its turn undelivered.
    """

    def __init__(
        self, project: AnyPath | None = None, *, env: Mapping[str, str] | None = None
    ) -> None:
        self._sync = Bridge(project, env=env)
        self._caller = self._sync._caller
        self._waiter = AsyncWaiter(self._caller)
        self.batch = AsyncBatches(self._caller)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        def leave() -> None:
            while self._waiter.under_way:  # the thread of a cancelled call may still be spawning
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
        return await self._waiter.ask(
            handle, prompt, options, self._sync._terms, wait_for, on_request
        )

    async def wait(
        self,
        *turns: TurnRef,
        any: bool = False,
        wait_for: Time | None = None,
        on_request: OnRequest | None = None,
    ) -> list[TurnResult]:
        return await self._waiter.wait(turns, any, wait_for, on_request)

    async def result(self, turn: TurnRef) -> TurnResult:
        found = await self._waiter.with_ledger(
            lambda ledger: Collector(ledger, self._caller).current(reference_of(turn))
        )
        return (await self._waiter.deliver([found]))[0]

    async def as_completed(
        self, turns: Iterable[TurnRef], *, on_request: OnRequest | None = None
    ) -> AsyncIterator[TurnResult]:
        left = await self._waiter.numbered(turns)
        while left:
            for turn in await self._waiter.next_to_end(left, on_request):
                left.remove(turn.ref)
                yield turn

    async def map(
        self,
        prompts: Iterable[Prompt],
        *,
        on_request: OnRequest | None = None,
        **options: Unpack[LaunchOptions],
    ) -> list[TurnResult]:
        return await self._waiter.map(prompts, options, self._sync._spawned, on_request)

    async def approve(
        self,
        handle: str,
        request: int,
        *,
        always: bool = False,
        wait: bool = False,
        wait_for: Time | None = None,
    ) -> TurnResult:
        decision = Decision(True, always)
        return await self._waiter.decide(handle, request, decision, wait, wait_for)

    async def deny(
        self,
        handle: str,
        request: int,
        *,
        reason: str | None = None,
        wait: bool = False,
        wait_for: Time | None = None,
    ) -> TurnResult:
        decision = Decision(False, reason=reason)
        return await self._waiter.decide(handle, request, decision, wait, wait_for)

    async def resolve(
        self,
        handle: TurnRef,
        *,
        force: bool = False,
        no_check: bool = False,
        close: bool = False,
        wait: bool = False,
        wait_for: Time | None = None,
    ) -> TurnResult:
        return await self._waiter.resolve(handle, force, no_check, close, wait, wait_for)

    async def tell(
        self, handle: str, message: Prompt, *, wait: bool = False, wait_for: Time | None = None
    ) -> TurnResult:
        return await self._waiter.tell(handle, message, wait, wait_for)

    async def digest(
        self, handle: str, generation: int | None = None, *, wait_for: Time | None = None
    ) -> Digest:
        wait = DigestWait(handle, generation)
        await self._waiter.until(wait.poll, time.monotonic() + wait_bound(wait_for))
        return await self._waiter.with_ledger(wait.result)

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

    async def run(
        self,
        path: AnyPath,
        *,
        name: str | None = None,
        dry_run: bool = False,
        retry: bool = False,
        wait_for: Time | None = None,
    ) -> RunResult:
        """Turn a task file into a branch. Cancelling the call stops its workers."""
        cancelled = threading.Event()
        try:
            arguments = path, name, dry_run, retry, wait_for, cancelled
            return await self._waiter.run(run_task_file, self._caller, *arguments)
        finally:
            cancelled.set()

    async def stop(
        self, *handles: TurnRef, all: bool = False, reason: str | None = None
    ) -> list[TurnResult]:
        names = named_or_all(references(handles), all)
        return await self._waiter.deliver(
            await asyncio.to_thread(stop, self._caller, names, reason)
        )
