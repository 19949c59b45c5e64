"""Lists every name that the ledger stores: columns, JSON keys, kinds of event and enum values.

To pin the current names, as when a release is made:

    .venv/bin/python -m tests.upgrades.stored_names > tests/upgrades/stored_names.txt
"""

from enum import EnumType
from typing import get_args

from bridge.model import events
from bridge.model.codes import ErrorCode, WarningCode
from bridge.phanes.batch.events import Event as BatchEvent
from bridge.store.rows import TABLES
from bridge.util.values import field_types


def stored_names():
    for row, table in TABLES.items():
        yield from names_in(row, table)
    for kind, event in events.KINDS.items():
        yield from names_in(event, f"events[{kind}]")
    for event in get_args(BatchEvent):
        yield from names_in(event, f"batch_events[{event.kind}]", by_position=True)


def names_in(kind, path, by_position=False):
    """With `by_position`, a named tuple is stored as a list, so its fields' places count too."""
    yield path
    if kind in (ErrorCode, WarningCode):  # A code can be read after it has been deleted.
        return
    if isinstance(kind, EnumType):
        yield from (f"{path}={member.value}" for member in kind)
    for place, (name, field) in enumerate((field_types(kind) or {}).items()):
        label = f"{place}:{name}" if by_position and issubclass(kind, tuple) else name
        yield from names_in(field, f"{path}.{label}", by_position)
    for argument in get_args(kind):
        yield from names_in(argument, path, by_position)


if __name__ == "__main__":
    print(*sorted(set(stored_names())), sep="\n")
