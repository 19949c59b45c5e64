"""A handle as `status` and `top` show it."""

from typing import NamedTuple

from bridge.diagnosis.assessment import assess
from bridge.diagnosis.snapshot import Snapshot
from bridge.invocation.process import is_running
from bridge.rules.calls import ToolRequest
from bridge.rules.effort import Effort
from bridge.rules.recycling import RetireReason
from bridge.rules.states import Activity, HandleState
from bridge.store.ledger import Ledger


class HandleStatus(NamedTuple):
    """A handle at one moment. The fields are the keys of its JSON."""

    handle: str
    state: HandleState
    generation: int
    session_id: str
    effort: Effort
    resumes: int
    tokens: int
    context_tokens: int | None
    cost_usd: float
    runner_pid: int | None
    claude_pid: int | None
    turn: int
    unfinished_turns: int
    activity: Activity
    verdict: str
    quiet_s: float | None
    max_tokens: int
    max_resumes: int
    retired: RetireReason | None
    unknown_costs: int
    requests: list[ToolRequest]


def status_of(ledger: Ledger, snapshot: Snapshot) -> HandleStatus:
    handle, generation, invocation = snapshot.handle, snapshot.generation, snapshot.invocation
    assessment = assess(ledger, snapshot)
    return HandleStatus(
        handle=handle.name,
        state=snapshot.state,
        generation=generation.number,
        session_id=generation.session_id,
        effort=generation.effort,
        resumes=generation.meter.resumes,
        tokens=generation.meter.tokens,
        context_tokens=generation.meter.context_tokens,
        cost_usd=handle.cost_usd,
        runner_pid=snapshot.runner_pid,
        claude_pid=invocation.pid if invocation and is_running(ledger, invocation) else None,
        turn=snapshot.turn.number,
        unfinished_turns=snapshot.unfinished,
        activity=assessment.activity,
        verdict=assessment.phrase,
        quiet_s=None if assessment.quiet_s is None else round(max(assessment.quiet_s, 0.0), 1),
        max_tokens=handle.profile.max_tokens,
        max_resumes=handle.profile.max_resumes,
        retired=generation.retired,
        unknown_costs=handle.unknown_costs,
        requests=snapshot.requests,
    )
