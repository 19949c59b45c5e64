"""The events of a handle's timeline. An event is stored as data, and worded when it is read.

An event's `kind` and the names of its fields are stored, so changing one takes a migration.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, dataclass_transform

from bridge.model.states import Job
from bridge.util.formatting import duration, plural
from bridge.util.values import reader_of


@dataclass_transform()
class AnyEvent(ABC):
    """Each subclass is a dataclass, with no generated method but `__init__`."""

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        dataclass(repr=False, eq=False)(cls)

    @abstractmethod
    def words(self, ref: str) -> str:
        """Describe the event in a line. `ref` names its turn, or else its handle."""


class Queued(AnyEvent):
    kind = "queued"

    effort: str
    role: str | None
    steps: tuple[str, ...]

    def words(self, ref: str) -> str:
        part = f" as {self.role} of {','.join(self.steps) or 'the batch'}" if self.role else ""
        return f"{ref} at effort {self.effort}{part}"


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


class Retrying(AnyEvent):
    kind = "retrying"

    cause: str
    delay_s: float
    on_successor: bool

    def words(self, ref: str) -> str:
        how = "on a successor" if self.on_successor else f"in {duration(self.delay_s)}"
        return f"{ref} {how}: {self.cause}"


class Retried(AnyEvent):
    kind = "retried"

    def words(self, ref: str) -> str:
        return f"{ref} is queued again on request"


class Checking(AnyEvent):
    kind = "checking"

    pid: int

    def words(self, ref: str) -> str:
        return f"the check of {ref}, pid {self.pid}"


class Checked(AnyEvent):
    kind = "checked"

    passed: bool
    ending: str
    duration_s: float

    def words(self, ref: str) -> str:
        how = "passed" if self.passed else self.ending
        return f"the check of {ref} {how} ({duration(self.duration_s)})"


class Rework(AnyEvent):
    kind = "rework"

    number: int
    code: str

    def words(self, ref: str) -> str:
        return f"{ref} goes back to its worker for rework {self.number} ({self.code})"


class Approval(AnyEvent):
    kind = "approval"

    request: int
    call: str

    def words(self, ref: str) -> str:
        return f"{ref} asks to run {self.call} (request {self.request})"


class Decided(AnyEvent):
    kind = "decided"

    request: int
    outcome: str
    reason: str | None

    def words(self, ref: str) -> str:
        return f"request {self.request} {self.outcome}" + (
            f": {self.reason}" if self.reason else ""
        )


class Told(AnyEvent):
    kind = "told"

    message: int
    outcome: str
    start: str

    def words(self, ref: str) -> str:
        return f"message {self.message} to {ref} is {self.outcome.replace('_', ' ')}: {self.start}"


class Changed(AnyEvent):
    kind = "changed"

    changes: tuple[str, ...]

    def words(self, ref: str) -> str:
        return f"{ref}: {'; '.join(self.changes)}"


class Looping(AnyEvent):
    kind = "looping"

    call: str
    rounds: int

    def words(self, ref: str) -> str:
        return f"{ref} is looping: {self.call}, {self.rounds} times with the same result"


class Stalled(AnyEvent):
    kind = "stalled"

    quiet_s: float

    def words(self, ref: str) -> str:
        return f"{ref} has been quiet for {duration(self.quiet_s)}"


class UsageLimit(AnyEvent):
    kind = "usage_limit"

    message: str

    def words(self, ref: str) -> str:
        return f"{ref}: {self.message}"


class Budget(AnyEvent):
    kind = "budget"

    message: str

    def words(self, ref: str) -> str:
        return f"{ref}: {self.message}"


class Done(AnyEvent):
    kind = "done"

    run_s: float

    def words(self, ref: str) -> str:
        return f"{ref} in {duration(self.run_s)}"


class Failed(AnyEvent):
    kind = "failed"

    code: str
    message: str

    def words(self, ref: str) -> str:
        return f"{ref} ({self.code}): {self.message}"


class Stopped(AnyEvent):
    kind = "stopped"

    message: str

    def words(self, ref: str) -> str:
        return f"{ref} (stopped): {self.message}"


class Retired(AnyEvent):
    kind = "retired"

    generation: int
    reason: str

    def words(self, ref: str) -> str:
        return f"generation {self.generation}: {self.reason}"


class Digest(AnyEvent):
    """A digest was too long, the worker didn't give one, or it could not be published."""

    kind = "digest"

    trouble: str
    detail: str

    def words(self, ref: str) -> str:
        return f"{self.trouble}: {self.detail}"


class Recycled(AnyEvent):
    kind = "recycled"

    generation: int
    lines: int
    source: str

    def words(self, ref: str) -> str:
        return f"generation {self.generation} left {plural(self.lines, 'line')} ({self.source})"


class RunnerDied(AnyEvent):
    kind = "runner_died"

    pid: int

    def words(self, ref: str) -> str:
        return f"its runner (pid {self.pid}) was found dead"


class Adopted(AnyEvent):
    kind = "adopted"

    pid: int

    def words(self, ref: str) -> str:
        return f"a new runner took over pid {self.pid}"


class Undone(AnyEvent):
    kind = "undone"

    files: int

    def words(self, ref: str) -> str:
        return f"{ref}: {plural(self.files, 'file')} taken back"


class Merged(AnyEvent):
    kind = "merged"

    files: int

    def words(self, ref: str) -> str:
        return f"{ref}: {plural(self.files, 'file')} brought into the project"


class Landed(AnyEvent):
    kind = "landed"

    branch: str
    commit: str

    def words(self, ref: str) -> str:
        return f"{ref} on {self.branch} as {self.commit[:7]}"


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
