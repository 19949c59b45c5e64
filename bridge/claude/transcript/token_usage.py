"""Counts an invocation's tokens and cost from its transcript, and notes its models and efforts."""

from collections.abc import Iterator
from typing import NamedTuple

from bridge.claude.transcript import entries, jsonlines
from bridge.claude.transcript.entries import Entry, field
from bridge.model.usage import NO_USAGE, Spend, Usage

_RECENT_MESSAGES = 256


class TranscriptUsage(NamedTuple):
    """The tokens, cost, models and efforts that a part of a transcript records."""

    usage: Usage = NO_USAGE
    context_tokens: int | None = None
    """The size of the last request that the model answered; None if it answered none."""
    efforts: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    compacted: bool = False
    cost_state: Spend | None = None
    notes_requests: bool = False

    @property
    def is_cumulative(self) -> bool:
        """True if this version of `claude` reports totals for the whole session so far."""
        return self.notes_requests or self.cost_state is not None


class UsageCounter:
    """Adds up the usage of one invocation. Call `read` with each transcript entry, in order."""

    def __init__(self) -> None:
        self._found = TranscriptUsage()
        # Each block of a message has its own entry, and each repeats the message's usage.
        self._counted: dict[str, Usage] = {}
        self._asked: tuple[str, ...] = ()

    @property
    def total(self) -> TranscriptUsage:
        # Prefer the requested models, which include a model that refused and was replaced.
        return self._found._replace(models=self._asked or self._found.models)

    def read(self, entry: Entry) -> None:
        found, kind = self._found, entries.kind_of(entry)
        if kind == "cost-state":
            self._found = found._replace(cost_state=_cost_state(entry) or found.cost_state)
        elif kind == "compact_boundary":
            self._found = found._replace(compacted=True)
        elif kind == "api-request" and entry.get("querySource") == "sdk":
            self._asked = _noting(self._asked, field(entry, str, "params", "model"))
            self._found = found._replace(notes_requests=True)
        elif entries.is_from_model(entry):
            self._read_reply(entry)

    def _read_reply(self, entry: Entry) -> None:
        found, counted = self._found, self._counted
        message, usage = field(entry, str, "message", "id"), entries.request_usage(entry)
        self._found = found._replace(
            usage=found.usage - counted.pop(message, NO_USAGE) + usage,
            context_tokens=usage.context,
            efforts=_noting(found.efforts, field(entry, str, "effort")),
            models=_noting(found.models, field(entry, str, "message", "model")),
        )
        if message:
            counted[message] = usage
        if len(counted) > _RECENT_MESSAGES:
            del counted[next(iter(counted))]


def entries_in(path: str | None, start: int, end: int | None, since: float) -> Iterator[Entry]:
    """Yield the entries between two offsets, except those written before `since`."""
    if path is None:
        return
    for line, _ in jsonlines.forward(path, start, end):
        entry = jsonlines.parse(line)
        if not since or (entries.written_at(entry) or since) >= since:
            yield entry


def last_cost_state(path: str, start: int, end: int) -> Spend | None:
    """Return the last session total that `claude` recorded between two offsets, or None."""
    for line in jsonlines.backward(path, start, end):
        entry = jsonlines.parse(line) if b'"cost-state"' in line else {}
        if entries.kind_of(entry) == "cost-state" and (state := _cost_state(entry)):
            return state
    return None


def _cost_state(entry: Entry) -> Spend | None:
    cost = entries.number(entry, "totalCostUSD")
    usage = entries.models_usage(field(entry, dict, "modelUsage"))
    return None if cost is None else Spend(usage, cost)


def _noting(seen: tuple[str, ...], value: str) -> tuple[str, ...]:
    """Add a value to a short list of distinct values, kept in order of last use."""
    return (*(other for other in seen[-7:] if other != value), value[:80]) if value else seen
