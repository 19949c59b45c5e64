"""`Bridge` for asyncio."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import TypeVar, Unpack

from bridge.api import control
from bridge.api.accounting import UsageReport
from bridge.api.client import Bridge, wait_bound
from bridge.api.collecting import Collector, deliver, take_back
from bridge.api.digests import Digest, DigestWait
from bridge.api.options import AnyPath, LaunchOptions, Time, TurnOptions
from bridge.api.submit import Verb, submit
from bridge.api.waiting import Wait
from bridge.diagnosis.status import HandleStatus
from bridge.diagnosis.why import Diagnosis
from bridge.rules.parsing import named_or_all
from bridge.rules.results import TurnResult
from bridge.runner.recovery import open_ledger
from bridge.store.ledger import Ledger

T = TypeVar("T")

_POLL_S = 0.03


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

    async def spawn(self, handle: str, prompt: str, **options: Unpack[LaunchOptions]) -> TurnResult:
        return await asyncio.to_thread(self._sync.spawn, handle, prompt, **options)

    async def resume(self, handle: str, prompt: str, **options: Unpack[TurnOptions]) -> TurnResult:
        return await asyncio.to_thread(self._sync.resume, handle, prompt, **options)

    async def ask(
        self,
        handle: str,
        prompt: str,
        *,
        wait_for: Time | None = None,
        **options: Unpack[LaunchOptions],
    ) -> TurnResult:
        bound = wait_bound(wait_for)
        turn = await asyncio.to_thread(submit, self._caller, Verb.ASK, handle, prompt, options)
        return (await self._collect(Wait(self._caller, [turn.ref], fresh=True), bound))[0]

    async def wait(
        self, *turns: str, any: bool = False, wait_for: Time | None = None
    ) -> list[TurnResult]:
        return await self._collect(Wait(self._caller, turns, any), wait_bound(wait_for))

    async def result(self, turn: str) -> TurnResult:
        found = await self._with_ledger(lambda ledger: Collector(ledger).current(turn))
        return (await self._deliver([found]))[0]

    async def retry(self, handle: str, *, timeout: Time | None = None) -> list[TurnResult]:
        return await asyncio.to_thread(self._sync.retry, handle, timeout=timeout)

    async def status(self, handle: str | None = None, *, all: bool = False) -> list[HandleStatus]:
        return await asyncio.to_thread(self._sync.status, handle, all=all)

    async def why(self, handle: str) -> Diagnosis:
        return await asyncio.to_thread(self._sync.why, handle)

    async def usage(self, handle: str | None = None) -> UsageReport:
        return await asyncio.to_thread(self._sync.usage, handle)

    async def recycle(self, handle: str) -> None:
        await asyncio.to_thread(self._sync.recycle, handle)

    async def digest(
        self, handle: str, generation: int | None = None, *, wait_for: Time | None = None
    ) -> Digest:
        wait = DigestWait(handle, generation)
        await self._until(wait.poll, wait_bound(wait_for))
        return await self._with_ledger(wait.result)

    async def stop(self, *handles: str, all: bool = False) -> list[TurnResult]:
        names = named_or_all(handles, all)
        return await self._deliver(await asyncio.to_thread(control.stop, self._caller, names))

    async def close(self, *handles: str, all: bool = False, force: bool = False) -> list[str]:
        return await asyncio.to_thread(self._sync.close, *handles, all=all, force=force)

    async def _collect(self, wait: Wait, bound: float) -> list[TurnResult]:
        await self._until(wait.poll, bound)
        return await self._deliver(await self._with_ledger(wait.results))

    async def _until(self, over: Callable[[Ledger], bool], bound: float) -> None:
        deadline = time.monotonic() + bound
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
