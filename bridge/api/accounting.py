"""Reading back what the ledger has kept: tokens and cost."""

from dataclasses import dataclass
from itertools import groupby

from bridge.callers.caller import Caller
from bridge.rules import parsing
from bridge.rules.usage import NO_USAGE, Usage, add_costs
from bridge.runner.recovery import open_ledger
from bridge.store.rows import Handle, Invocation


@dataclass(frozen=True)
class Total:
    usage: Usage
    cost_usd: float
    unknown_costs: int
    """How many invocations `cost_usd` leaves out."""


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


@dataclass(frozen=True)
class UsageReport(Total):
    handles: list[HandleUsage]
    invocations: list[InvocationUsage]


def usage(caller: Caller, name: str | None) -> UsageReport:
    """Of one name or of all, closed handles included. An invocation counts once it has ended."""
    with open_ledger(caller.project) as ledger:
        if name is not None:
            name = ledger.named_handle(parsing.handle_name(name)).name
        with ledger.frozen():
            handles = ledger.namesakes(name) if name else ledger.handles(closed=True)
            ran = [(handle, one) for handle in handles for one in ledger.invocations(handle.id)]
    return UsageReport(
        *_total(handles),
        [
            HandleUsage(*_total(list(group)), key)
            for key, group in groupby(handles, lambda h: h.name)
        ],
        [_invocation_usage(handle, one) for handle, one in ran if one.outcome],
    )


def _total(handles: list[Handle]) -> tuple[Usage, float, int]:
    return (
        sum((handle.usage for handle in handles), NO_USAGE),
        add_costs(*(handle.cost_usd for handle in handles)) or 0.0,
        sum(handle.unknown_costs for handle in handles),
    )


def _invocation_usage(handle: Handle, invocation: Invocation) -> InvocationUsage:
    return InvocationUsage(
        handle=handle.name,
        generation=invocation.generation,
        turn=invocation.turn,
        kind=invocation.job,
        session_id=invocation.session_id,
        effort=invocation.effort,
        outcome=invocation.outcome or "",
        usage=invocation.usage,
        cost_usd=invocation.cost_usd,
    )
