"""The events of a handle's timeline. An event is stored as data, and worded when it is read.

An event's `kind` and the names of its fields are stored, so changing one takes a migration.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from bridge.model.states import Job
from bridge.util.formatting import duration, plural
from bridge.util.values import reader_of


@dataclass(frozen=True)
class AnyEvent(ABC):
    kind: ClassVar[str]

    @abstractmethod
    def words(self, ref: str) -> str:
        """Describe the event in a line. `ref` names its turn, or else its handle."""


@dataclass(frozen=True)
class Queued(AnyEvent):
    kind = "queued"

    effort: str
    role: str | None
    steps: tuple[str, ...]

    def words(self, ref: str) -> str:
        part = f" as {self.role} of {','.join(self.steps) or 'the batch'}" if self.role else ""
        return f"{ref} at effort {self.effort}{part}"


@dataclass(frozen=True)
class Launched(AnyEvent):
    kind = "launched"

    job: Job
    resumed: bool
    generation: int
    effort: str
    pid: int

    def words(self, ref: str) -> str:
        what = ref if self.job == Job.TURN else "the digest request"
        how = "resuming" if self.resumed else "starting"
        return f"{what}, {how} generation {self.generation} at effort {self.effort}, pid {self.pid}"


@dataclass(frozen=True)
class Retrying(AnyEvent):
    kind = "retrying"

    cause: str
    delay_s: float
    on_successor: bool

    def words(self, ref: str) -> str:
        how = "on a successor" if self.on_successor else f"in {duration(self.delay_s)}"
        return f"{ref} {how}: {self.cause}"


@dataclass(frozen=True)
class Retried(AnyEvent):
    kind = "retried"

    def words(self, ref: str) -> str:
        return f"{ref} is queued again on request"


@dataclass(frozen=True)
class Checking(AnyEvent):
    kind = "checking"

    pid: int

    def words(self, ref: str) -> str:
        return f"the check of {ref}, pid {self.pid}"


@dataclass(frozen=True)
class Checked(AnyEvent):
    kind = "checked"

    passed: bool
    ending: str
    duration_s: float

    def words(self, ref: str) -> str:
        how = "passed" if self.passed else self.ending
        return f"the check of {ref} {how} ({duration(self.duration_s)})"


@dataclass(frozen=True)
class Rework(AnyEvent):
    kind = "rework"

    number: int
    code: str

    def words(self, ref: str) -> str:
        return f"{ref} goes back to its worker for rework {self.number} ({self.code})"


@dataclass(frozen=True)
class Approval(AnyEvent):
    kind = "approval"

    request: int
    call: str

    def words(self, ref: str) -> str:
        return f"{ref} asks to run {self.call} (request {self.request})"


@dataclass(frozen=True)
class Decided(AnyEvent):
    kind = "decided"

    request: int
    outcome: str
    reason: str | None

    def words(self, ref: str) -> str:
        return f"request {self.request} {self.outcome}" + (
            f": {self.reason}" if self.reason else ""
        )


@dataclass(frozen=True)
class Told(AnyEvent):
    kind = "told"

    message: int
    outcome: str
    start: str

    def words(self, ref: str) -> str:
        return f"message {self.message} to {ref} is {self.outcome.replace('_', ' ')}: {self.start}"


@dataclass(frozen=True)
class Changed(AnyEvent):
    kind = "changed"

    changes: tuple[str, ...]

    def words(self, ref: str) -> str:
        return f"{ref}: {'; '.join(self.changes)}"


@dataclass(frozen=True)
class Looping(AnyEvent):
    kind = "looping"

    call: str
    rounds: int

    def words(self, ref: str) -> str:
        return f"{ref} is looping: {self.call}, {self.rounds} times with the same result"


@dataclass(frozen=True)
class Stalled(AnyEvent):
    kind = "stalled"

    quiet_s: float

    def words(self, ref: str) -> str:
        return f"{ref} has been quiet for {duration(self.quiet_s)}"


@dataclass(frozen=True)
class UsageLimit(AnyEvent):
    kind = "usage_limit"

    message: str

    def words(self, ref: str) -> str:
        return f"{ref}: {self.message}"


@dataclass(frozen=True)
class Budget(AnyEvent):
    kind = "budget"

    message: str

    def words(self, ref: str) -> str:
        return f"{ref}: {self.message}"


@dataclass(frozen=True)
class Done(AnyEvent):
    kind = "done"

    run_s: float

    def words(self, ref: str) -> str:
        return f"{ref} in {duration(self.run_s)}"


@dataclass(frozen=True)
class Failed(AnyEvent):
    kind = "failed"

    code: str
    message: str

    def words(self, ref: str) -> str:
        return f"{ref} ({self.code}): {self.message}"


@dataclass(frozen=True)
class Stopped(AnyEvent):
    kind = "stopped"

    message: str

    def words(self, ref: str) -> str:
        return f"{ref} (stopped): {self.message}"


@dataclass(frozen=True)
class Retired(AnyEvent):
    kind = "retired"

    generation: int
    reason: str

    def words(self, ref: str) -> str:
        return f"generation {self.generation}: {self.reason}"


@dataclass(frozen=True)
class Digest(AnyEvent):
    """A digest was too long, the worker didn't give one, or it could not be published."""

    kind = "digest"

    trouble: str
    detail: str

    def words(self, ref: str) -> str:
        return f"{self.trouble}: {self.detail}"


@dataclass(frozen=True)
class Recycled(AnyEvent):
    kind = "recycled"

    generation: int
    lines: int
    source: str

    def words(self, ref: str) -> str:
        return f"generation {self.generation} left {plural(self.lines, 'line')} ({self.source})"


@dataclass(frozen=True)
class RunnerDied(AnyEvent):
    kind = "runner_died"

    pid: int

    def words(self, ref: str) -> str:
        return f"its runner (pid {self.pid}) was found dead"


@dataclass(frozen=True)
class Adopted(AnyEvent):
    kind = "adopted"

    pid: int

    def words(self, ref: str) -> str:
        return f"a new runner took over pid {self.pid}"


@dataclass(frozen=True)
class Undone(AnyEvent):
    kind = "undone"

    files: int

    def words(self, ref: str) -> str:
        return f"{ref}: {plural(self.files, 'file')} taken back"


@dataclass(frozen=True)
class Merged(AnyEvent):
    kind = "merged"

    files: int

    def words(self, ref: str) -> str:
        return f"{ref}: {plural(self.files, 'file')} brought into the project"


@dataclass(frozen=True)
class Landed(AnyEvent):
    kind = "landed"

    branch: str
    commit: str

    def words(self, ref: str) -> str:
        return f"{ref} on {self.branch} as {self.commit[:7]}"


@dataclass(frozen=True)
class Closed(AnyEvent):
    kind = "closed"

    def words(self, ref: str) -> str:
        return ref


KINDS = {event.kind: event for event in AnyEvent.__subclasses__()}


def from_stored(kind: str, data: dict[str, Any]) -> AnyEvent:
    """Rebuild a stored event. Raises ValueError if its kind or one of its keys is unknown."""
    if kind not in KINDS:
        raise ValueError(f"unknown kind of event {kind!r}")
    event: AnyEvent = reader_of(KINDS[kind])(data)
    return event
