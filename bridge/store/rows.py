"""The ledger's rows. Each field is a column of the same name, which a migration creates."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from bridge.model import events
from bridge.model.changes import Change
from bridge.model.checks import CheckRun, Stage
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
from bridge.model.tasks import TaskRecord
from bridge.model.tool_calls import Call
from bridge.model.usage import NO_USAGE, Spend, Usage
from bridge.rules.masking import Mark, Secret, secrets_of
from bridge.rules.recycling import Meter


class Handle(NamedTuple):
    """A named worker, from its `spawn` to its `close`. The name can be used again after that."""

    name: str
    profile: Profile
    settings: Settings
    """The settings of the latest turn's caller, so that every process settles a turn alike."""
    effort: Effort
    batch_id: int | None = None
    one_turn: bool = False
    """True if the handle closes when its turn is done."""
    usage: Usage = NO_USAGE
    cost_usd: float = 0.0
    unknown_costs: int = 0
    """The number of invocations whose cost is unknown, and so is missing from `cost_usd`."""
    runner_pid: int | None = None
    """The runner's pid. A runner clears it on a normal exit, so a stale pid shows a death."""
    closed_at: float | None = None
    pruned: bool = False
    runner: ProcessId | None = None
    """The last runner's identity, which format 1 did not keep."""
    root: str = ""
    """The project's root, as the paths in its profile have it."""
    worktree: str | None = None
    """The name of the handle's worktree, while that exists."""
    set_up_with: str | None = None
    """The last `worktree_setup` command that succeeded in the worktree."""
    conflicts: tuple[str, ...] = ()
    """The conflicted files that `merge --resolve` last gave the worker, binary ones included."""
    conflicts_after: int = 0
    """The number of the handle's newest turn when `conflicts` was set."""
    notes: tuple[str, ...] = ()
    """Notes that the next prompt must pass on to the worker."""
    secret_marks: tuple[Mark, ...] = ()
    """Fingerprints of the secrets in the handle's environments, so any process can mask them."""
    always_allowed: tuple[str, ...] = ()
    """The identities of the calls that `approve --always` has allowed."""
    notices_seen: tuple[int, ...] = ()
    """Checksums of the stderr lines that the caller has already been warned about."""
    owner: ProcessId | None = None
    """The Claude Code session that the handle works for."""
    last_check: CheckRun | None = None
    """The newest ended run of its check, in a turn or outside one."""
    before_check: str | None = None
    """While its check runs, a snapshot of the files from before that run."""
    run_id: int | None = None
    """The id of the run, if the handle is one of its tasks."""
    task: TaskRecord | None = None
    """What the run knows of the task. It is set together with `run_id`."""
    id: int = 0

    def secrets(self, env: Mapping[str, str], more: Sequence[str] = ()) -> list[Secret]:
        """Return the secrets to mask in this handle's texts: its own, and those in `env`."""
        return secrets_of(env, self.profile, self.secret_marks, more)

    def is_unchanged_after(self, turn: "Turn") -> bool:
        """True if the handle is a task, and `run` found nothing to land after this turn."""
        return bool(self.task and self.task.unchanged_after == turn.number)


class Generation(NamedTuple):
    """One Claude Code session of a handle. Recycling retires it and starts the next."""

    handle_id: int
    number: int
    effort: Effort
    session_id: str
    session_used: bool = False
    resumable: bool = False
    """True once a prompt has reached the model, so that the session can be resumed."""
    meter: Meter = Meter()
    model: str | None = None
    pinned_model: str | None = None
    """The model of the handle's first answer, passed as --model if the profile has none."""
    carried: Spend = Spend()
    """The last `cost-state` in the transcript before `read_to`."""
    read_to: int = 0
    recycle_asked: bool = False
    retired: RetireReason | None = None
    digest_due: bool = False
    digest: str | None = None
    """The digest's text. While the digest is due, this holds a first answer that was too long."""
    digest_source: str | None = None
    digest_path: str | None = None
    digest_requests: int = 0
    digest_owed: str | None = None
    """Why the ledger's digest stands in, if the session can still be asked for its own."""
    digest_asked_for: tuple[int, ...] = ()
    """The id and the launch count of the turn for which an owed digest was last asked for."""
    source_id: int | None = None
    """The handle that this generation will fork, once that handle is ready."""
    fork_of: str | None = None
    """The session to copy at launch, until this generation's own session is resumable."""
    model_asked: str | None = None
    """The profile's model when `model` was seen."""
    by_path: bool = False
    """True if the cwd has changed. An older Claude Code then needs the transcript's path."""
    id: int = 0

    @property
    def is_live(self) -> bool:
        """True if the handle's next turn would resume this session."""
        return self.resumable and not self.retired

    @property
    def has_history(self) -> bool:
        """True if a launch continues a session: this generation's own, or the one that it forks."""
        return self.resumable or self.fork_of is not None


class Turn(NamedTuple):
    """One prompt to a handle, and its outcome."""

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
    reached_model: bool = False
    """True once the model has replied in this turn. Only such a turn uses a resume."""
    recycled: RetireReason | None = None
    """For a successor's first turn, why the generation before it retired."""
    effort_applied: bool = True
    run_s: float = 0.0
    effort_observed: str | None = None
    error: TurnError | None = None
    """Why the turn failed or was stopped. For a queued turn, why it is being retried."""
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
    asked: dict[str, int] = {}  # noqa: RUF012
    """A checksum of each option of the turn's call, to which a repeat of that call is compared."""
    strict: bool = False
    once: bool = False
    """True if the handle closes when this turn is done."""
    attached: tuple[int, ...] = ()
    """The ids of the turns whose answers are attached to this turn's prompt."""
    awaited: tuple[int, ...] = ()
    """The ids of the turns that must be done first: those attached, and a fork's source's."""
    blocked: bool = False
    """True until the runner has seen the awaited turns done. A blocked turn gets no slot."""
    place: int = 0
    """The queue is ordered by `place`, and then by `number`."""
    replaces: int | None = None
    """The turn that `--interrupt` stopped in favour of this turn."""
    replaced_by: int | None = None
    follow_up: int | None = None
    """The turn that was made from the messages that came too late for this turn."""
    denied: tuple[Call, ...] = ()
    remedy: tuple[str, ...] = ()
    """The options of `set` that would allow what was denied."""
    ended_at: float | None = None
    ending_id: int = 0
    """The id of the event that ended the turn. It orders endings even if the clock jumps."""
    report_path: str | None = None
    delivered: bool = False
    changes: tuple[Change, ...] | None = None
    """The files that the turn changed, or None if that is not known."""
    snapshots: tuple[str, ...] = ()
    """The snapshots from before and after the turn's changes."""
    tree: str | None = None
    """The working tree of the snapshots, relative to the project's root."""
    changes_prefix: str = ""
    """The project's folder within the repository, such as `app/`."""
    asker: ProcessId | None = None
    """The Claude Code session that asked for the turn."""
    no_check: bool = False
    stage: Stage = Stage.WORK
    checks: tuple[CheckRun, ...] = ()
    reworks: int = 0
    """All its reworks. `attempts` counts only those since the last `retry`."""
    gave_up: bool = False
    """True if its newest verdict was a failure that led to no rework."""
    stop_reason: str = ""
    stopped_by_other: bool = False
    """True if `stop` was run from outside the session that expects the answer."""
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
    """The start time by the steady clock. Format 1 did not store this."""
    allowed_s: float
    abort: str | None = None
    """The error code for which the process is being ended early."""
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
    """One run of `claude`, for a turn or for a digest."""

    handle_id: int
    generation: int
    turn: int | None
    folder: str
    """The folder of the invocation's files, below the handle's folder."""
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
    """The git working tree that `claude` runs in, relative to the project's root."""
    snapshot: str | None = None
    may_have_written: bool = False
    model_asked: str | None = None
    has_schema: bool = False
    """True if the answer must fit a schema."""
    is_rework: bool = False
    ended_at: float | None = None
    outcome: str | None = None
    usage: Usage = NO_USAGE
    cost_usd: float | None = None
    cost_partial: bool = False
    alarms: tuple[str, ...] = ()
    """The loops and stalls that have been reported, so that none is reported twice."""
    id: int = 0

    @property
    def own_since(self) -> float:
        """The time from which transcript entries are its own. A fork copies older entries."""
        return self.started_at if self.forked else 0.0

    def transcript_end(self, following: "Invocation | None") -> int | None:
        """Return where its entries end, or None if the handle's next invocation adds none."""
        if following and following.session_id == self.session_id:
            return following.transcript_from
        return None


class Request(NamedTuple):
    """A tool call that a worker has asked permission for."""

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
    """True once the hook has passed the decision to the worker."""
    id: int = 0


class Message(NamedTuple):
    """A message that `tell` sent to a turn."""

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
    """The event's wording, for an event of format 1, which stored no data."""
    unsent: bool = False
    """True until the event has been sent to the `notify` command."""
    failed_sends: int = 0
    trouble: str | None = None
    """Why the last attempt to send the event failed."""
    id: int = 0

    def words(self, name: str) -> str:
        if self.data is None:
            return self.text
        ref = f"{name}#{self.turn}" if self.turn else name
        return events.from_stored(self.kind, self.data).words(ref)


class Location(NamedTuple):
    """The ledger's identity and the place where it was last used. The table has one row."""

    root: str
    inode: int
    uid: str
    id: int = 0


class Run(NamedTuple):
    """A task file that has been run under one name, over all the calls of `run`."""

    name: str
    file: str
    """The task file, relative to the project's root."""
    branch: str
    base: str | None
    """The commit at which the branch began. None if the run was known only by its trailers."""
    has_branch: bool
    """False until the branch has been created."""
    passed_check: str | None = None
    """The command that has passed on the base."""
    budget: float | None = None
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
    Run: "runs",
    Batch: "batches",
    BatchEvent: "batch_events",
}
