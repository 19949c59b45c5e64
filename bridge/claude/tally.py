"""What one invocation added to a transcript: effort, models, tokens and cost."""

from typing import NamedTuple

from bridge.claude import entries, jsonlines
from bridge.claude.entries import Entry, field
from bridge.rules.usage import NO_USAGE, Spend, Usage

_RECENT_MESSAGES = 256


class Tally(NamedTuple):
    usage: Usage = NO_USAGE
    context_tokens: int | None = None
    """The size of the last request that the model answered; None if it answered none."""
    efforts: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    compacted: bool = False
    cost_state: Spend | None = None


def tally(path: str | None, start: int = 0, end: int | None = None, since: float = 0.0) -> Tally:
    """Read the entries between two offsets, leaving out those written before `since`."""
    found = Tally()
    # Each block of a message has its own entry, and each repeats the message's usage.
    counted: dict[str, Usage] = {}
    asked: tuple[str, ...] = ()
    for line, _ in jsonlines.forward(path, start, end) if path else ():
        entry = jsonlines.parse(line)
        kind = entries.kind_of(entry)
        if since and (entries.written_at(entry) or since) < since:
            continue
        if kind == "cost-state":
            found = found._replace(cost_state=_cost_state(entry) or found.cost_state)
        elif kind == "compact_boundary":
            found = found._replace(compacted=True)
        elif kind == "api-request" and entry.get("querySource") == "sdk":
            asked = _noting(asked, field(entry, str, "params", "model"))
        elif entries.is_from_model(entry):
            message, usage = field(entry, str, "message", "id"), entries.request_usage(entry)
            found = found._replace(
                usage=found.usage - counted.pop(message, NO_USAGE) + usage,
                context_tokens=usage.context,
                efforts=_noting(found.efforts, field(entry, str, "effort")),
                models=_noting(found.models, field(entry, str, "message", "model")),
            )
            if message:
                counted[message] = usage
            if len(counted) > _RECENT_MESSAGES:
                del counted[next(iter(counted))]
    # The requests also show a model that refused, and was fallen back from.
    return found._replace(models=asked or found.models)


def subagent_usage(transcript: str | None, since: float) -> Usage:
    paths = entries.subagent_transcripts(transcript, since) if transcript else []
    return sum((tally(path, since=since).usage for path in paths), NO_USAGE)


def last_cost_state(path: str, start: int, end: int) -> Spend | None:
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
    """The distinct values in order of their last use, up to a few."""
    return (*(other for other in seen[-7:] if other != value), value[:80]) if value else seen
