"""The `why` command: explains what a handle is doing, or why its turn failed."""

from bridge.api.turns.wait import find_turn
from bridge.callers.caller import Caller
from bridge.diagnosis.handle_view import read_handle_view
from bridge.diagnosis.why import Diagnosis, diagnose
from bridge.runner.open_ledger import open_ledger


def why(caller: Caller, name: str | None) -> list[Diagnosis]:
    """Diagnose the named handle or turn.

    With no name, diagnose every busy handle, the longest quiet first, and then every failure that
    nobody has collected.
    """
    with open_ledger(caller.project) as ledger:
        if name is not None:
            turn = find_turn(ledger, name)
            view = read_handle_view(ledger, turn.handle_id)
            return [diagnose(ledger, view.about(turn) if "#" in name else view)]
        views = [read_handle_view(ledger, handle.id) for handle in ledger.handles()]
        found = [diagnose(ledger, view) for view in views if view.busy]
        found.sort(key=lambda diagnosis: -(diagnosis.quiet_s or 0.0))
        for turn in {one.handle_id: one for one in ledger.uncollected_failures()}.values():
            found.append(diagnose(ledger, read_handle_view(ledger, turn.handle_id).about(turn)))
    return found
