"""The ledger's rows. A field declares a column: its name, its type and its default."""

from typing import Any, NamedTuple

from bridge.model import events
from bridge.model.changes import Change
from bridge.model.effort import Effort
from bridge.model.endings import Attempts, TurnError, TurnWarning
from bridge.model.hints import Hint
from bridge.model.processes import ProcessId
from bridge.model.profile import Profile
from bridge.model.settings import Settings
from bridge.model.states import (
    Job,
    MessageState,
    ProcessKind,
    RequestState,
    RetireReason,
    TurnState,
)
from bridge.model.tool_calls import Call
from bridge.model.usage import NO_USAGE, Spend, Usage
from bridge.rules.masking import Mark
from bridge.rules.recycling import Meter


class Handle(NamedTuple):
    """A name's use, from `spawn` to `close`."""

    name: str
    profile: Profile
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
    runner: ProcessId | None = None
    """The last runner's identity, which format 1 did not keep."""
    root: str = ""
    """The project's root, as the paths in its profile have it."""
    worktree: str | None = None
    """The name of its own, for as long as that is there."""
    conflicts: tuple[str, ...] = ()
    """The files that `merge --resolve` last gave its worker. Only text keeps markers."""
    conflicts_after: int = 0
    """Its newest turn at that time."""
    notes: tuple[str, ...] = ()
    """What its next prompt must tell the worker."""
    secret_marks: tuple[Mark, ...] = ()
    """Of the environments that it has run in, so that any process can mask their secrets."""
    always_allowed: tuple[str, ...] = ()
    """The identities of the calls that `approve --always` has allowed."""
    notices_seen: tuple[int, ...] = ()
    """Checksums of the lines of stderr that its caller has been warned of."""
    id: int = 0


class Generation(NamedTuple):
    handle_id: int
    number: int
    effort: Effort
    session_id: str
    session_used: bool = False
    resumable: bool = False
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
    source_id: int | None = None
    """The handle that it is to be a fork of, once that is ready."""
    fork_of: str | None = None
    """The session that it starts as a copy of, until it is resumable itself."""
    model_asked: str | None = None
    """The profile's model when `model` was seen."""
    by_path: bool = False
    """Its folder has changed, so older versions find the session only by its transcript's path."""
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
    paused_at: float = 0.0
    """When `not_before` was set. A time before this shows that the clock has been put back."""
    may_have_acted: bool = False
    effort_applied: bool = True
    run_s: float = 0.0
    effort_observed: str | None = None
    error: TurnError | None = None
    """While it is queued, the fault that it will be tried again for."""
    hint: Hint | None = None
    """The error's hint, before it is worded for a caller."""
    warnings: tuple[TurnWarning, ...] = ()
    usage: Usage = NO_USAGE
    cost_usd: float | None = 0.0
    cost_partial: bool = False
    meter: Meter = Meter()
    retired: RetireReason | None = None
    behind: int | None = None
    """The turn whose ending stopped this one."""
    key: str | None = None
    strict: bool = False
    once: bool = False
    """Its handle closes when it is done."""
    attached: tuple[int, ...] = ()
    """The ids of the turns whose answers go with its prompt."""
    awaited: tuple[int, ...] = ()
    """The ids of those that must be done first: these, and a fork's source's."""
    blocked: bool = False
    """It is not in line for a slot until its runner has seen them done."""
    place: int = 0
    """The queue is in order of this, and then of number."""
    replaces: int | None = None
    """The turn that was cut short for this one."""
    replaced_by: int | None = None
    follow_up: int | None = None
    """The turn that its late messages have become."""
    denied: tuple[Call, ...] = ()
    remedy: tuple[str, ...] = ()
    """The options of `set` that would allow what was denied."""
    ended_at: float | None = None
    ending_id: int = 0
    """The id of the event of its ending, which orders endings whatever the clock does."""
    report_path: str | None = None
    delivered: bool = False
    changes: tuple[Change, ...] | None = None
    """None where they are not known."""
    snapshots: tuple[str, ...] = ()
    """Those before and after its changes."""
    tree: str | None = None
    """The working tree that they are of, from the project's root."""
    changes_prefix: str = ""
    """The project's folder within the repository, such as `app/`."""
    id: int = 0


class Process(NamedTuple):
    """A supervised process: `claude`, or a command that runs for a turn."""

    handle_id: int
    kind: ProcessKind
    turn: int | None
    folder: str
    """The folder of its files, below the handle's folder."""
    marker: str
    """A random value in its environment, which its descendants inherit."""
    pid: int
    boot: str
    born: float
    namespace: str
    """The pid namespace in which `pid` means this process."""
    started_at: float
    clock_at: float | None
    """Its start by the steady clock. Format 1 did not store this."""
    allowed_s: float
    abort: str | None = None
    """The error code for which it is being ended early."""
    aborted_at: float | None = None
    abort_cause: str = ""
    abort_left_to_runner: bool = False
    ended_at: float | None = None
    id: int = 0

    @property
    def identity(self) -> ProcessId:
        return ProcessId(self.pid, self.boot, self.born)

    @property
    def is_wanted(self) -> bool:
        """True if the process has neither ended nor been aborted."""
        return self.ended_at is None and not self.abort


class Invocation(NamedTuple):
    handle_id: int
    generation: int
    turn: int | None
    folder: str
    """Below the handle's folder."""
    session_id: str
    resumed: bool
    effort: Effort
    process_id: int
    claude_home: str
    transcript_from: int
    started_at: float
    budget_usd: float | None
    job: Job = Job.TURN
    forked: bool = False
    inherited: Spend = Spend()
    """For a fork, what its source had spent."""
    notes_sent: int = 0
    tree: str | None = None
    """The git working tree that it runs in, from the project's root."""
    snapshot: str | None = None
    may_have_written: bool = False
    model_asked: str | None = None
    owes_data: bool = False
    """It was given a schema to answer in."""
    ended_at: float | None = None
    outcome: str | None = None
    usage: Usage = NO_USAGE
    cost_usd: float | None = None
    cost_partial: bool = False
    alarms: tuple[str, ...] = ()
    """The loops and stalls that have had their event, so that none has a second."""
    id: int = 0

    @property
    def own_since(self) -> float:
        """A fork's transcript opens with its source's entries, which are older than this."""
        return self.started_at if self.forked else 0.0


class Request(NamedTuple):
    """A tool call that a worker has asked leave for."""

    handle_id: int
    number: int
    turn: int
    invocation_id: int
    call: Call
    identity: str
    subagent: str | None
    asked_at: float
    asked_clock: float
    state: RequestState = RequestState.OPEN
    reason: str | None = None
    settled_clock: float | None = None
    taken: bool = False
    """The hook has passed the decision on."""
    id: int = 0


class Message(NamedTuple):
    """What `tell` has for a turn."""

    handle_id: int
    turn: int
    text: str
    state: MessageState = MessageState.WAITING
    id: int = 0


class Event(NamedTuple):
    """One line of a handle's timeline."""

    handle_id: int
    at: float
    kind: str
    turn: int | None = None
    data: dict[str, Any] | None = None
    text: str = ""
    """Format 1 stored an event's words, and no data."""
    unsent: bool = False
    """The `notify` command has still to hear of it."""
    failed_sends: int = 0
    trouble: str | None = None
    """Why the last try to send it failed."""
    id: int = 0

    def words(self, name: str) -> str:
        if self.data is None:
            return self.text
        ref = f"{name}#{self.turn}" if self.turn else name
        return events.from_stored(self.kind, self.data).words(ref)


class Location(NamedTuple):
    """Where the ledger was last used, and which ledger it is. There is one such row."""

    root: str
    inode: int
    uid: str
    id: int = 0


class Batch(NamedTuple):
    baseline: Effort
    closed_at: float | None = None
    id: int = 0


class BatchEvent(NamedTuple):
    batch_id: int
    data: dict[str, Any]
    id: int = 0


TABLES: dict[type, str] = {
    Handle: "handles",
    Generation: "generations",
    Turn: "turns",
    Process: "processes",
    Invocation: "invocations",
    Request: "requests",
    Message: "messages",
    Event: "events",
    Location: "location",
    Batch: "batches",
    BatchEvent: "batch_events",
}
