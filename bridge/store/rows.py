"""The ledger's rows. A field is a column; `schema.py` makes the tables."""

from typing import Any, NamedTuple

from bridge.rules.effort import Effort
from bridge.rules.endings import Attempts, TurnError, TurnWarning
from bridge.rules.launch import Launch
from bridge.rules.recycling import Meter, RetireReason
from bridge.rules.settings import Settings
from bridge.rules.states import TurnState
from bridge.rules.usage import NO_USAGE, Spend, Usage


class Handle(NamedTuple):
    """One life of a name, from `spawn` to `close`."""

    name: str
    launch: Launch
    settings: Settings
    """As the caller of its latest turn saw them, so that any process settles a turn alike."""
    effort: Effort
    batch_id: int | None = None
    one_turn: bool = False
    """It closes when its turn is done."""
    usage: Usage = NO_USAGE
    cost_usd: float = 0.0
    unknown_costs: int = 0
    """How many invocations `cost_usd` leaves out."""
    runner_pid: int | None = None
    """Cleared by a runner that leaves in good order."""
    closed_at: float | None = None
    pruned: bool = False
    id: int = 0


class Generation(NamedTuple):
    handle_id: int
    number: int
    effort: Effort
    session_id: str
    session_used: bool = False
    warm: bool = False
    """A prompt has reached the model, so the session can be resumed."""
    meter: Meter = Meter()
    model: str | None = None
    pinned_model: str | None = None
    """Passed as --model when the launch has none, to keep a window that a resume would drop."""
    carried: Spend = Spend()
    """The last `cost-state` in the transcript before `read_to`."""
    read_to: int = 0
    recycle_asked: bool = False
    retired: RetireReason | None = None
    digest_due: bool = False
    digest: str | None = None
    """While the digest is due, a first answer that was too long."""
    digest_source: str | None = None
    digest_path: str | None = None
    id: int = 0


class Turn(NamedTuple):
    handle_id: int
    number: int
    effort: Effort
    timeout: float
    queued_at: float
    batch_id: int | None = None
    role: str | None = None
    steps: tuple[str, ...] = ()
    state: TurnState = TurnState.QUEUED
    generation: int | None = None
    session_id: str | None = None
    launches: int = 0
    attempts: Attempts = Attempts()
    not_before: float = 0.0
    may_have_acted: bool = False
    run_s: float = 0.0
    effort_observed: str | None = None
    error: TurnError | None = None
    """While it is queued, the fault that it will be tried again for."""
    warnings: tuple[TurnWarning, ...] = ()
    usage: Usage = NO_USAGE
    cost_usd: float | None = 0.0
    meter: Meter = Meter()
    retired: RetireReason | None = None
    behind: int | None = None
    """The turn whose ending stopped this one."""
    report_path: str | None = None
    delivered: bool = False
    id: int = 0


class Invocation(NamedTuple):
    handle_id: int
    generation: int
    turn: int | None
    """None for a digest request."""
    folder: str
    """Below the handle's folder."""
    session_id: str
    resumed: bool
    effort: Effort
    marker: str
    pid: int
    boot: str
    born: float
    claude_home: str
    transcript_from: int
    started_at: float
    deadline: float
    budget_usd: float | None
    cut: str | None = None
    """The error code for which it is being ended early."""
    cut_at: float | None = None
    ended_at: float | None = None
    outcome: str | None = None
    usage: Usage = NO_USAGE
    cost_usd: float | None = None
    id: int = 0


class Event(NamedTuple):
    """One line of a handle's timeline."""

    handle_id: int
    at: float
    kind: str
    text: str
    id: int = 0


class Batch(NamedTuple):
    baseline: Effort
    closed_at: float | None = None
    id: int = 0


class BatchEvent(NamedTuple):
    batch_id: int
    data: dict[str, Any]
    id: int = 0
