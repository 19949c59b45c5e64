"""Reading back what the ledger has kept: usage, and `claude`'s own output."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from bridge.api.caller import Caller
from bridge.api.waiting import find_turn
from bridge.rules import parsing
from bridge.rules.errors import BridgeError
from bridge.rules.usage import NO_USAGE, Usage, add_costs
from bridge.runner.recovery import recover_orphans
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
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
    with Ledger(caller.project) as ledger:
        if name is not None:
            name = ledger.named_handle(parsing.handle_name(name)).name
        recover_orphans(ledger)
        with ledger.transaction():
            lives = ledger.lives(name) if name else ledger.handles(closed=True)
            ran = [(life, one) for life in lives for one in ledger.invocations(life.id)]
    return UsageReport(
        *_total(lives),
        [HandleUsage(*_total(group), key) for key, group in groupby(lives, lambda h: h.name)],
        [_invocation_usage(life, one) for life, one in ran if one.outcome],
    )


def raw_result(ledger: Ledger, reference: str) -> str:
    """What `claude` printed in the turn's last invocation."""
    turn = find_turn(ledger, reference)
    handle = ledger.handle(turn.handle_id)
    if invocation := ledger.last_invocation(turn):
        path = HandleFiles(ledger.project, handle).invocation(invocation.folder).stdout
        if os.path.exists(path):
            return read_text(path)
    cause = "`gc` has removed it" if handle.pruned else "claude was never launched for it"
    hint = f"run `phanes-bridge result {reference}`"
    raise BridgeError("no_output", f"{reference} has no raw result: {cause}", hint)


def _total(handles: Iterable[Handle]) -> tuple[Usage, float, int]:
    lives = list(handles)
    return (
        sum((life.usage for life in lives), NO_USAGE),
        add_costs(*(life.cost_usd for life in lives)) or 0.0,
        sum(life.unknown_costs for life in lives),
    )


def _invocation_usage(handle: Handle, invocation: Invocation) -> InvocationUsage:
    return InvocationUsage(
        handle=handle.name,
        generation=invocation.generation,
        turn=invocation.turn,
        kind="digest" if invocation.turn is None else "turn",
        session_id=invocation.session_id,
        effort=invocation.effort,
        outcome=invocation.outcome or "",
        usage=invocation.usage,
        cost_usd=invocation.cost_usd,
    )
