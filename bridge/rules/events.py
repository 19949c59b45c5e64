"""What can happen to a handle. An event is stored as its data, and worded when it is read.

Its kind is its class's name in snake case. `ref` names its turn, or else its handle.
"""

import re
from typing import Any, NamedTuple, get_args

from bridge.rules.figures import duration, plural
from bridge.rules.states import Job
from bridge.rules.values import reader_of


class Queued(NamedTuple):
    effort: str
    role: str | None
    steps: tuple[str, ...]

    def words(self, ref: str) -> str:
        part = f" as {self.role} of {','.join(self.steps) or 'the batch'}" if self.role else ""
        return f"{ref} at effort {self.effort}{part}"


class Launched(NamedTuple):
    job: Job
    resumed: bool
    generation: int
    effort: str
    pid: int

    def words(self, ref: str) -> str:
        what = ref if self.job is Job.TURN else "the digest request"
        how = "resuming" if self.resumed else "starting"
        return f"{what}, {how} generation {self.generation} at effort {self.effort}, pid {self.pid}"


class Retrying(NamedTuple):
    cause: str
    delay_s: float
    on_successor: bool

    def words(self, ref: str) -> str:
        how = "on a successor" if self.on_successor else f"in {duration(self.delay_s)}"
        return f"{ref} {how}: {self.cause}"


class Retried(NamedTuple):
    def words(self, ref: str) -> str:
        return f"{ref} is queued again on request"


class Approval(NamedTuple):
    request: int
    call: str

    def words(self, ref: str) -> str:
        return f"{ref} asks to run {self.call} (request {self.request})"


class Decided(NamedTuple):
    request: int
    outcome: str
    reason: str | None

    def words(self, ref: str) -> str:
        return f"request {self.request} {self.outcome}" + (
            f": {self.reason}" if self.reason else ""
        )


class Told(NamedTuple):
    message: int
    outcome: str
    start: str

    def words(self, ref: str) -> str:
        return f"message {self.message} to {ref} is {self.outcome.replace('_', ' ')}: {self.start}"


class Changed(NamedTuple):
    changes: tuple[str, ...]

    def words(self, ref: str) -> str:
        return f"{ref}: {'; '.join(self.changes)}"


class Looping(NamedTuple):
    call: str
    rounds: int

    def words(self, ref: str) -> str:
        return f"{ref} is looping: {self.call}, {self.rounds} times with the same result"


class Stalled(NamedTuple):
    quiet_s: float

    def words(self, ref: str) -> str:
        return f"{ref} has been quiet for {duration(self.quiet_s)}"


class UsageLimit(NamedTuple):
    message: str

    def words(self, ref: str) -> str:
        return f"{ref}: {self.message}"


class Budget(NamedTuple):
    message: str

    def words(self, ref: str) -> str:
        return f"{ref}: {self.message}"


class Done(NamedTuple):
    run_s: float

    def words(self, ref: str) -> str:
        return f"{ref} in {duration(self.run_s)}"


class Failed(NamedTuple):
    code: str
    message: str

    def words(self, ref: str) -> str:
        return f"{ref} ({self.code}): {self.message}"


class Stopped(NamedTuple):
    message: str

    def words(self, ref: str) -> str:
        return f"{ref} (stopped): {self.message}"


class Retired(NamedTuple):
    generation: int
    reason: str

    def words(self, ref: str) -> str:
        return f"generation {self.generation}: {self.reason}"


class Digest(NamedTuple):
    """A digest was too long, could not be had from the worker, or could not be published."""

    trouble: str
    detail: str

    def words(self, ref: str) -> str:
        return f"{self.trouble}: {self.detail}"


class Recycled(NamedTuple):
    generation: int
    lines: int
    source: str

    def words(self, ref: str) -> str:
        return f"generation {self.generation} left {plural(self.lines, 'line')} ({self.source})"


class RunnerDied(NamedTuple):
    pid: int

    def words(self, ref: str) -> str:
        return f"its runner (pid {self.pid}) was found dead"


class Adopted(NamedTuple):
    pid: int

    def words(self, ref: str) -> str:
        return f"a new runner took over pid {self.pid}"


class Undone(NamedTuple):
    files: int

    def words(self, ref: str) -> str:
        return f"{ref}: {plural(self.files, 'file')} taken back"


class Merged(NamedTuple):
    files: int

    def words(self, ref: str) -> str:
        return f"{ref}: {plural(self.files, 'file')} brought into the project"


class Closed(NamedTuple):
    def words(self, ref: str) -> str:
        return ref


AnyEvent = (
    Queued | Launched | Retrying | Retried | Done | Failed | Stopped
    | Approval | Decided | Told | Changed | Looping | Stalled | UsageLimit | Budget
    | Retired | Digest | Recycled | RunnerDied | Adopted | Undone | Merged | Closed
)  # fmt: skip


def kind_of(event_type: type[AnyEvent]) -> str:
    return re.sub(r"\B([A-Z])", r"_\1", event_type.__name__).lower()


_TYPES = {kind_of(event_type): event_type for event_type in get_args(AnyEvent)}


def worded(kind: str, data: dict[str, Any], ref: str) -> str:
    """An event of a later release's kind reads as its bare data."""
    if kind not in _TYPES:
        return f"{ref} {data}"
    event: AnyEvent = reader_of(_TYPES[kind])(data)
    return event.words(ref)
