"""Reading back what the ledger has kept: usage, digests, and `claude`'s own output."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from bridge.api.caller import Caller
from bridge.api.waiting import block, find_turn
from bridge.rules import parsing
from bridge.rules.errors import BridgeError, InvalidInput, StillRunning
from bridge.rules.usage import NO_USAGE, Usage, add_costs
from bridge.runner.recovery import recover_orphans
from bridge.runner.start import has_runner
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Generation, Handle, Invocation

_RUNNER_START_S = 2.0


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


@dataclass(frozen=True)
class Digest:
    handle: str
    generation: int
    reason: str
    source: str
    text: str
    path: str | None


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


def digest(caller: Caller, name: str, number: int | None, bound: float) -> Digest:
    """That generation's digest, or the latest. Waits for one that a runner is collecting."""
    with Ledger(caller.project) as ledger:
        name = ledger.named_handle(parsing.handle_name(name)).name
        recover_orphans(ledger)
        if (found := ledger.retired_generation(name, number)) is None:
            which = f"generation {number} of {name} has" if number else f"{name} has"
            hint = f"run `phanes-bridge recycle {name}` to have its current generation leave one"
            raise InvalidInput("no_digest", f"{which} left no digest", hint)
        generation = _awaited(ledger, found, bound)
    if generation.digest_due:
        message = f"the digest of generation {generation.number} of {name} is not written yet"
        hint = f"run `phanes-bridge wait {name}`, then `phanes-bridge digest {name}`"
        raise StillRunning("still_running", message, hint)
    if not (generation.digest and generation.digest_source and generation.retired):
        hint = "run `phanes-bridge status --all`"
        raise InvalidInput("no_digest", f"{name} was closed before it left a digest", hint)
    source, text, path = generation.digest_source, generation.digest, generation.digest_path
    return Digest(name, generation.number, generation.retired, source, text, path)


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


def _awaited(ledger: Ledger, generation: Generation, bound: float) -> Generation:
    def written(ledger: Ledger) -> bool:
        return not ledger.fresh(generation).digest_due

    def attended(ledger: Ledger) -> bool:
        with ledger.transaction():
            return has_runner(ledger, generation.handle_id)

    block(ledger, lambda _: written(ledger) or attended(ledger), min(bound, _RUNNER_START_S), None)
    block(ledger, lambda _: written(ledger) or not attended(ledger), bound, None)
    return ledger.fresh(generation)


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
