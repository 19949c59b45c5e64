"""`doctor`'s check of the presets."""

from collections.abc import Iterator

from bridge.callers.caller import Caller
from bridge.model.errors import InvalidInput
from bridge.model.findings import Finding, Level
from bridge.profiles.presets import read_preset
from bridge.store.config import load_presets


def check(caller: Caller) -> Iterator[Finding]:
    """List each preset with its keys, or with its fault. A value may hold a secret."""
    try:
        presets = load_presets(caller.project)
    except InvalidInput:  # The `settings` check reports this.
        return
    for name, table in presets.items():
        try:
            read_preset(caller, name)
        except InvalidInput as error:
            yield Finding(Level.FAULT, "presets", error.message, error.hint)
        else:
            yield Finding(Level.OK, "presets", f"{name} sets {', '.join(table) or 'nothing'}")
