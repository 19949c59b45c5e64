"""What can happen to a handle. An event is stored as its data, and worded when it is read.

Its kind is its class's name in snake case. `ref` names its turn, or else its handle.
"""

import functools
import re
from typing import Any, dataclass_transform

from bridge.model.states import Job
from bridge.util.formatting import duration, plural


@dataclass_transform()
class AnyEvent:
    """A subclass declares its fields. As dataclasses they would add 10 ms to every command."""

    def __init__(self, /, *values: object, **named: object) -> None:
        fields = type(self).__annotations__
        vars(self).update(zip(fields, values, strict=False), **named)

    def words(self, ref: str) -> str:
        return f"{ref} {vars(self)}"


class Queued(AnyEvent):
    effort: str
    role: str | None
    steps: tuple[str, ...]

    def words(self, ref: str) -> str:
        part = f" as {self.role} of {','.join(self.steps) or 'the batch'}" if self.role else ""
        return f"{ref} at effort {self.effort}{part}"


class Launched(AnyEvent):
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
    cause: str
    delay_s: float
    on_successor: bool

    def words(self, ref: str) -> str:
        how = "on a successor" if self.on_successor else f"in {duration(self.delay_s)}"
        return f"{ref} {how}: {self.cause}"


class Retried(AnyEvent):
    def words(self, ref: str) -> str:
        return f"{ref} is queued again on request"


class Approval(AnyEvent):
    request: int
    call: str

    def words(self, ref: str) -> str:
        return f"{ref} asks to run {self.call} (request {self.request})"


class Decided(AnyEvent):
    request: int
    outcome: str
    reason: str | None

    def words(self, ref: str) -> str:
        return f"request {self.request} {self.outcome}" + (
            f": {self.reason}" if self.reason else ""
        )


class Told(AnyEvent):
    message: int
    outcome: str
    start: str

    def words(self, ref: str) -> str:
        return f"message {self.message} to {ref} is {self.outcome.replace('_', ' ')}: {self.start}"


class Changed(AnyEvent):
    changes: tuple[str, ...]

    def words(self, ref: str) -> str:
        return f"{ref}: {'; '.join(self.changes)}"


class Looping(AnyEvent):
    call: str
    rounds: int

    def words(self, ref: str) -> str:
        return f"{ref} is looping: {self.call}, {self.rounds} times with the same result"


class Stalled(AnyEvent):
    quiet_s: float

    def words(self, ref: str) -> str:
        return f"{ref} has been quiet for {duration(self.quiet_s)}"


class UsageLimit(AnyEvent):
    message: str

    def words(self, ref: str) -> str:
        return f"{ref}: {self.message}"


class Budget(AnyEvent):
    message: str

    def words(self, ref: str) -> str:
        return f"{ref}: {self.message}"


class Done(AnyEvent):
    run_s: float

    def words(self, ref: str) -> str:
        return f"{ref} in {duration(self.run_s)}"


class Failed(AnyEvent):
    code: str
    message: str

    def words(self, ref: str) -> str:
        return f"{ref} ({self.code}): {self.message}"


class Stopped(AnyEvent):
    message: str

    def words(self, ref: str) -> str:
        return f"{ref} (stopped): {self.message}"


class Retired(AnyEvent):
    generation: int
    reason: str

    def words(self, ref: str) -> str:
        return f"generation {self.generation}: {self.reason}"


class Digest(AnyEvent):
    """A digest was too long, could not be had from the worker, or could not be published."""

    trouble: str
    detail: str

    def words(self, ref: str) -> str:
        return f"{self.trouble}: {self.detail}"


class Recycled(AnyEvent):
    generation: int
    lines: int
    source: str

    def words(self, ref: str) -> str:
        return f"generation {self.generation} left {plural(self.lines, 'line')} ({self.source})"


class RunnerDied(AnyEvent):
    pid: int

    def words(self, ref: str) -> str:
        return f"its runner (pid {self.pid}) was found dead"


class Adopted(AnyEvent):
    pid: int

    def words(self, ref: str) -> str:
        return f"a new runner took over pid {self.pid}"


class Undone(AnyEvent):
    files: int

    def words(self, ref: str) -> str:
        return f"{ref}: {plural(self.files, 'file')} taken back"


class Merged(AnyEvent):
    files: int

    def words(self, ref: str) -> str:
        return f"{ref}: {plural(self.files, 'file')} brought into the project"


class Closed(AnyEvent):
    def words(self, ref: str) -> str:
        return ref


def kind_of(event_type: type[AnyEvent]) -> str:
    return re.sub(r"\B([A-Z])", r"_\1", event_type.__name__).lower()


def worded(kind: str, data: dict[str, Any], ref: str) -> str:
    """An event of a later release's kind reads as its bare data."""
    return _type_of(kind)(**data).words(ref)


@functools.cache
def _type_of(kind: str) -> type[AnyEvent]:
    return next((one for one in AnyEvent.__subclasses__() if kind_of(one) == kind), AnyEvent)
