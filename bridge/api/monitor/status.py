"""Looking at handles. These settle what has ended, but launch nothing: whoever looks may have
another environment than the orchestrator's.
"""

import heapq
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from bridge.api.turns.wait import find_turn
from bridge.callers.caller import Caller
from bridge.diagnosis import attention
from bridge.diagnosis.attention import Problem
from bridge.diagnosis.handle_view import read_handle_view
from bridge.diagnosis.history import PastTurn, past_turns
from bridge.diagnosis.status import HandleStatus, status_of
from bridge.diagnosis.why import Diagnosis, diagnose
from bridge.model import parsing
from bridge.model.errors import BridgeError, UnknownHandle
from bridge.runner.open_ledger import open_ledger
from bridge.store.config import load_settings
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.registry import registered
from bridge.store.rows import Handle

T = TypeVar("T")
OnFault = Callable[[BridgeError], None]
"""Given, it asks for all of the user's projects, and hears of each that can't be read."""


def status(
    caller: Caller, name: str | None, closed: bool = False, all_projects: OnFault | None = None
) -> list[HandleStatus]:
    def look(ledger: Ledger) -> Iterator[HandleStatus]:
        handles = ledger.handles(closed) if name is None else [_handle_of(ledger, name)]
        return (status_of(ledger, read_handle_view(ledger, handle.id)) for handle in handles)

    return [one for found in _in_each(caller, all_projects, look) for one in found]


def find_problems(
    caller: Caller, name: str | None, all_projects: OnFault | None = None
) -> "list[Problem]":
    def look(ledger: Ledger) -> "Iterator[Problem]":
        settings = load_settings(ledger.project, caller.env)
        return attention.problems(ledger, settings, name and parsing.turn_reference(name)[0])

    return [one for found in _in_each(caller, all_projects, look) for one in found]


def history(
    caller: Caller,
    name: str | None,
    since: object,
    failed: bool,
    all_projects: OnFault | None = None,
) -> Iterator[PastTurn]:
    """Oldest first."""
    start = parsing.since(since, time.time())

    def look(ledger: Ledger) -> Iterator[PastTurn]:
        chosen = name if name is None else ledger.named_handle(parsing.handle_name(name)).name
        return past_turns(ledger, chosen, start, failed)

    return heapq.merge(*_in_each(caller, all_projects, look), key=lambda turn: turn.at)


def why(caller: Caller, name: str | None) -> "list[Diagnosis]":
    """That handle or turn. With none, every busy handle, the longest quiet first, and then every
    failure that nobody has collected.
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


def _handle_of(ledger: Ledger, reference: str) -> Handle:
    """A turn stands for its handle, if there is such a turn."""
    name, number = parsing.turn_reference(reference)
    if number is not None:
        find_turn(ledger, reference)
    return ledger.named_handle(name)


def _in_each(
    caller: Caller, all_projects: OnFault | None, look: Callable[[Ledger], Iterable[T]]
) -> list[Iterator[T]]:
    projects = {caller.project.root: caller.project}
    if all_projects:
        projects = {one.root: one for one in registered(caller.env)} | projects
    without_the_name = []

    def within(project: Project) -> Iterator[T]:
        try:
            with open_ledger(project) as ledger:
                yield from look(ledger)
        except UnknownHandle:
            without_the_name.append(project)
            if len(without_the_name) == len(projects):
                raise
        except BridgeError as error:
            if all_projects is None:
                raise
            all_projects(error)

    return [within(project) for project in projects.values()]
