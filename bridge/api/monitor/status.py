"""The `status` command: lists handles, and the problems that need a person."""

from collections.abc import Iterator

from bridge.api.monitor.all_projects import OnFault, in_each_project
from bridge.api.turns.find import find_turn
from bridge.callers.caller import Caller
from bridge.diagnosis import attention
from bridge.diagnosis.attention import Problem
from bridge.diagnosis.handle_view import read_handle_view
from bridge.diagnosis.merged_work import MergedWork
from bridge.diagnosis.status import HandleStatus, status_of
from bridge.model import parsing
from bridge.store.config import load_settings
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle


def status(
    caller: Caller,
    name: str | None,
    closed: bool = False,
    all_projects: OnFault | None = None,
    merged: MergedWork | None = None,
) -> list[HandleStatus]:
    """List the handles. A caller that asks again and again passes `merged`, to spare git."""
    known = merged or MergedWork(caller.env)

    def look(ledger: Ledger) -> Iterator[HandleStatus]:
        handles = ledger.handles(closed) if name is None else [_handle_of(ledger, name)]
        return (status_of(ledger, read_handle_view(ledger, one.id), known) for one in handles)

    return [one for found in in_each_project(caller, all_projects, look) for one in found]


def find_problems(
    caller: Caller, name: str | None, all_projects: OnFault | None = None
) -> list[Problem]:
    def look(ledger: Ledger) -> Iterator[Problem]:
        settings = load_settings(ledger.project, caller.env)
        return attention.problems(ledger, settings, name and parsing.turn_reference(name)[0])

    return [one for found in in_each_project(caller, all_projects, look) for one in found]


def _handle_of(ledger: Ledger, reference: str) -> Handle:
    """Return the handle that a name or a turn refers to. Raises if the turn does not exist."""
    name, number = parsing.turn_reference(reference)
    if number is not None:
        find_turn(ledger, reference)
    return ledger.named_handle(name)
