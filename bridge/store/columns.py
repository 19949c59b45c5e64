"""How a row's fields become columns and come back. Compound values are stored as JSON."""

import json
from collections.abc import Callable
from typing import Any

from bridge.rules.effort import Effort
from bridge.rules.endings import Attempts, TurnError, TurnWarning
from bridge.rules.launch import Launch
from bridge.rules.recycling import Meter, RetireReason
from bridge.rules.settings import Settings
from bridge.rules.states import TurnState
from bridge.rules.usage import Spend, Usage
from bridge.rules.values import plain
from bridge.store import rows

TABLES: dict[type, str] = {
    rows.Handle: "handles",
    rows.Generation: "generations",
    rows.Turn: "turns",
    rows.Invocation: "invocations",
    rows.Event: "events",
    rows.Batch: "batches",
    rows.BatchEvent: "batch_events",
}


def _with_baseline(fields: dict[str, Any]) -> dict[str, Any]:
    return fields | {"baseline": fields["baseline"] and Effort(fields["baseline"])}


# A field's name means the same in every table.
_FROM_JSON: dict[str, Callable[[Any], object]] = {
    "launch": lambda fields: Launch(**_with_baseline(fields)),
    "settings": lambda fields: Settings(**_with_baseline(fields)),
    "usage": lambda fields: Usage(**fields),
    "meter": lambda fields: Meter(**fields),
    "carried": lambda fields: Spend(Usage(**fields["usage"]), fields["cost_usd"]),
    "attempts": lambda fields: Attempts(**fields),
    "error": lambda fields: TurnError(**fields),
    "warnings": lambda items: tuple(TurnWarning(**fields) for fields in items),
    "steps": tuple,
    "data": dict,
}
_FLAGS = "one_turn pruned session_used warm recycle_asked digest_due may_have_acted delivered"
_FROM_SCALAR: dict[str, Callable[[Any], object]] = {
    "effort": Effort,
    "baseline": Effort,
    "state": TurnState,
    "retired": RetireReason,
    "resumed": bool,
    **dict.fromkeys(_FLAGS.split(), bool),
}


def to_column(name: str, value: object) -> object:
    return json.dumps(plain(value)) if name in _FROM_JSON and value is not None else value


def from_column(name: str, value: Any) -> object:
    if value is None:
        return None
    if name in _FROM_JSON:
        return _FROM_JSON[name](json.loads(value))
    return _FROM_SCALAR[name](value) if name in _FROM_SCALAR else value
