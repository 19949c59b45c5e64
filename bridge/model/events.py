"""The events of a handle's timeline. An event is stored as data, and worded when it is read.

An event's kind and the names of its fields are stored, so changing one takes a migration.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

from bridge.model.states import Job
from bridge.util.formatting import duration, plural
from bridge.util.values import reader_of


class AnyEvent(Protocol):
    def words(self, ref: str) -> str:
        """Describe the event in a line. `ref` names its turn, or else its handle."""


KINDS: dict[str, type[AnyEvent]] = {}
_Class = TypeVar("_Class", bound=type[AnyEvent])


def _kind(kind: str) -> Callable[[_Class], _Class]:
    """Give a class of events the name under which they are stored."""

    def register(event: _Class) -> _Class:
        KINDS[kind] = event
        return event

    return register


@_kind("queued")
class Queued(NamedTuple):
    effort: str
    role: str | None
    steps: tuple[str, ...]

    def words(self, ref: str) -> str:
        part = f" as {self.role} of {','.join(self.steps) or 'the batch'}" if self.role else ""
        return f"{ref} at effort {self.effort}{part}"


@_kind("launched")
class Launched(NamedTuple):
    job: Job
    resumed: bool
    generation: int
    effort: str
    pid: int

    def words(self, ref: str) -> str:
        what = ref if self.job == Job.TURN else "the digest request"
        how = "resuming" if self.resumed else "starting"
        return f"{what}, {how} generation {self.generation} at effort {self.effort}, pid {self.pid}"


@_kind("retrying")
class Retrying(NamedTuple):
    cause: str
    delay_s: float
    on_successor: bool

    def words(self, ref: str) -> str:
        how = "on a successor" if self.on_successor else f"in {duration(self.delay_s)}"
        return f"{ref} {how}: {self.cause}"


@_kind("retried")
class Retried(NamedTuple):
    def words(self, ref: str) -> str:
        return f"{ref} is queued again on request"


@_kind("checking")
class Checking(NamedTuple):
    pid: int

    def words(self, ref: str) -> str:
        return f"the check of {ref}, pid {self.pid}"


@_kind("checked")
class Checked(NamedTuple):
    passed: bool
    ending: str
    duration_s: float

    def words(self, ref: str) -> str:
        how = "passed" if self.passed else self.ending
        return f"the check of {ref} {how} ({duration(self.duration_s)})"


@_kind("rework")
class Rework(NamedTuple):
    number: int
    code: str

    def words(self, ref: str) -> str:
        return f"{ref} goes back to its worker for rework {self.number} ({self.code})"


@_kind("approval")
class Approval(NamedTuple):
    request: int
    call: str

    def words(self, ref: str) -> str:
        return f"{ref} asks to run {self.call} (request {self.request})"


@_kind("decided")
class Decided(NamedTuple):
    request: int
    outcome: str
    reason: str | None

    def words(self, ref: str) -> str:
        return f"request {self.request} {self.outcome}" + (
            f": {self.reason}" if self.reason else ""
        )


@_kind("told")
class Told(NamedTuple):
    message: int
    outcome: str
    start: str

    def words(self, ref: str) -> str:
        return f"message {self.message} to {ref} is {self.outcome.replace('_', ' ')}: {self.start}"


@_kind("changed")
class Changed(NamedTuple):
    changes: tuple[str, ...]

    def words(self, ref: str) -> str:
        return f"{ref}: {'; '.join(self.changes)}"


@_kind("looping")
class Looping(NamedTuple):
    call: str
    rounds: int

    def words(self, ref: str) -> str:
        return f"{ref} is looping: {self.call}, {self.rounds} times with the same result"


@_kind("stalled")
class Stalled(NamedTuple):
    quiet_s: float

    def words(self, ref: str) -> str:
        return f"{ref} has been quiet for {duration(self.quiet_s)}"


@_kind("usage_limit")
class UsageLimit(NamedTuple):
    message: str

    def words(self, ref: str) -> str:
        return f"{ref}: {self.message}"


@_kind("budget")
class Budget(NamedTuple):
    message: str

    def words(self, ref: str) -> str:
        return f"{ref}: {self.message}"


@_kind("done")
class Done(NamedTuple):
    run_s: float

    def words(self, ref: str) -> str:
        return f"{ref} in {duration(self.run_s)}"


@_kind("failed")
class Failed(NamedTuple):
    code: str
    message: str

    def words(self, ref: str) -> str:
        return f"{ref} ({self.code}): {self.message}"


@_kind("stopped")
class Stopped(NamedTuple):
    message: str

    def words(self, ref: str) -> str:
        return f"{ref} (stopped): {self.message}"


@_kind("retired")
class Retired(NamedTuple):
    generation: int
    reason: str

    def words(self, ref: str) -> str:
        return f"generation {self.generation}: {self.reason}"


@_kind("digest")
class Digest(NamedTuple):
    """A digest was too long, the worker didn't give one, or it could not be published."""

    trouble: str
    detail: str

    def words(self, ref: str) -> str:
        return f"{self.trouble}: {self.detail}"


@_kind("recycled")
class Recycled(NamedTuple):
    generation: int
    lines: int
    source: str

    def words(self, ref: str) -> str:
        return f"generation {self.generation} left {plural(self.lines, 'line')} ({self.source})"


@_kind("runner_died")
class RunnerDied(NamedTuple):
    pid: int

    def words(self, ref: str) -> str:
        return f"its runner (pid {self.pid}) was found dead"


@_kind("adopted")
class Adopted(NamedTuple):
    pid: int

    def words(self, ref: str) -> str:
        return f"a new runner took over pid {self.pid}"


@_kind("undone")
class Undone(NamedTuple):
    files: int

    def words(self, ref: str) -> str:
        return f"{ref}: {plural(self.files, 'file')} taken back"


@_kind("merged")
class Merged(NamedTuple):
    files: int

    def words(self, ref: str) -> str:
        return f"{ref}: {plural(self.files, 'file')} brought into the project"


@_kind("landed")
class Landed(NamedTuple):
    branch: str
    commit: str

    def words(self, ref: str) -> str:
        return f"{ref} on {self.branch} as {self.commit[:7]}"


@_kind("closed")
class Closed(NamedTuple):
    def words(self, ref: str) -> str:
        return ref


def kind_of(event: AnyEvent) -> str:
    return next(kind for kind in KINDS if KINDS[kind] is type(event))


def from_stored(kind: str, data: dict[str, Any]) -> AnyEvent:
    """Rebuild a stored event. Raises ValueError if its kind or one of its keys is unknown."""
    if kind not in KINDS:
        raise ValueError(f"unknown kind of event {kind!r}")
    event: AnyEvent = reader_of(KINDS[kind])(data)
    return event
