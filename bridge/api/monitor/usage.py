"""The `usage` command: adds up tokens and cost, including what running turns have spent so far."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from bridge.callers.caller import Caller
from bridge.claude.transcript.progress import Progress
from bridge.invocation.live_progress import progress_of
from bridge.model import parsing
from bridge.model.usage import NO_USAGE, Usage, add_costs
from bridge.runner.open_ledger import open_ledger
from bridge.store import paging
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Invocation
from bridge.util.values import plain


@dataclass(frozen=True)
class Total:
    """A sum of tokens and cost."""

    usage: Usage
    cost_usd: float
    unknown_costs: int
    """The number of ended invocations whose cost is wholly or partly missing from `cost_usd`."""
    cost_partial: bool = field(default=False, kw_only=True)

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


_NOTHING = Total(NO_USAGE, 0.0, 0)


@dataclass(frozen=True)
class HandleUsage(Total):
    handle: str


@dataclass(frozen=True)
class InvocationUsage:
    handle: str
    generation: int
    turn: int | None
    kind: str
    session_id: str
    effort: str
    outcome: str
    usage: Usage
    cost_usd: float | None
    cost_partial: bool


@dataclass(frozen=True)
class UsageReport(Total):
    handles: list[HandleUsage]
    invocations: list[InvocationUsage]


def usage(caller: Caller, name: str | None, since: object = None) -> UsageReport:
    with reading_usage(caller, name, since) as (total, handles, invocations):
        return UsageReport(**vars(total), handles=handles, invocations=list(invocations))


@contextmanager
def reading_usage(
    caller: Caller, name: str | None, since: object
) -> Iterator[tuple[Total, list[HandleUsage], Iterator[InvocationUsage]]]:
    """Give the total, the total for each handle name, and an iterator over the invocations.

    Closed handles are included. The iterator reads from the ledger, so use it inside the `with`
    block.
    """
    start = parsing.since(since, time.time())
    with open_ledger(caller.project) as ledger, ledger.frozen():
        if name is None:
            handles = ledger.handles(closed=True)
        else:
            handles = ledger.namesakes(ledger.named_handle(parsing.handle_name(name)).name)
        live = {one.handle_id: progress_of(ledger, one) for one in ledger.in_flight()}
        by_name = []
        for key, group in groupby(handles, lambda handle: handle.name):
            total = _sum(part for one in group for part in _parts(ledger, one, start, live))
            if name or not start or total != _NOTHING:
                by_name.append(HandleUsage(**vars(total), handle=key))
        each = (
            _invocation_usage(handle, one, live.get(handle.id, Progress()))
            for handle in handles
            for one in paging.invocations_of(ledger, handle.id, start)
        )
        yield _sum(by_name), by_name, each


def _parts(
    ledger: Reader, handle: Handle, start: float, live: dict[int, Progress]
) -> Iterator[Total]:
    if start:
        for one in paging.invocations_of(ledger, handle.id, start):
            unknown = one.ended_at is not None and (one.cost_partial or one.cost_usd is None)
            yield Total(one.usage, one.cost_usd or 0.0, unknown, cost_partial=unknown)
    else:
        partial = bool(handle.unknown_costs)
        yield Total(handle.usage, handle.cost_usd, handle.unknown_costs, cost_partial=partial)
    if so_far := live.get(handle.id):
        yield Total(so_far.usage, so_far.cost_usd, 0, cost_partial=so_far.cost_partial)


def _sum(parts: Iterable[Total]) -> Total:
    total = _NOTHING
    for part in parts:
        total = Total(
            total.usage + part.usage,
            add_costs(total.cost_usd, part.cost_usd) or 0.0,
            total.unknown_costs + part.unknown_costs,
            cost_partial=total.cost_partial or part.cost_partial,
        )
    return total


def _invocation_usage(handle: Handle, invocation: Invocation, so_far: Progress) -> InvocationUsage:
    if invocation.ended_at is None:
        invocation = invocation._replace(
            usage=so_far.usage, cost_usd=so_far.cost_usd, cost_partial=so_far.cost_partial
        )
    return InvocationUsage(
        handle=handle.name,
        generation=invocation.generation,
        turn=invocation.turn,
        kind="rework" if invocation.is_rework else invocation.job,
        session_id=invocation.session_id,
        effort=invocation.effort,
        outcome=invocation.outcome or "running",
        usage=invocation.usage,
        cost_usd=invocation.cost_usd,
        cost_partial=invocation.cost_partial or invocation.cost_usd is None,
    )
