"""Runs a read-only command on one project, or on all of the user's projects."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from bridge.callers.caller import Caller
from bridge.model.errors import BridgeError, UnknownHandle
from bridge.runner.open_ledger import open_ledger
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.registry import registered

T = TypeVar("T")
OnFault = Callable[[BridgeError], None]
"""A callback for each project that can't be read. Passing one selects all projects."""


def in_each_project(
    caller: Caller, all_projects: OnFault | None, look: Callable[[Ledger], Iterable[T]]
) -> list[Iterator[T]]:
    """Call `look` on the caller's project, or on all of them, and return an iterator for each."""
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
