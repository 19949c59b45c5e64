"""Staying with a running invocation until it ends, and ending it when it must not go on.

Silence is never a reason: a model can rightly think for minutes.
"""

import time
from contextlib import suppress

from bridge.claude.agents import ran_without_agent
from bridge.claude.entries import modified, size_of
from bridge.claude.result import read_result
from bridge.rules.endings import Code
from bridge.rules.errors import StorageError
from bridge.runner.recovery import process_of
from bridge.runner.settle import settle
from bridge.store.files import read_end
from bridge.store.layout import HandleFiles, InvocationFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Invocation
from bridge.store.settings import MARKER_VARIABLE
from bridge.system import identity, tree

_TICK_S = 0.2
_LINGER_S = 5.0
# Whoever cuts an invocation also ends it. After this long, they are taken to have died.
_TAKE_OVER_S = 2 * tree.GRACE_S + 1


def watch(ledger: Ledger, invocation: Invocation) -> None:
    files = _files(ledger, invocation)
    process = process_of(invocation)
    watched = identity.is_alive(process)
    while not identity.wait_for_exit(process, _TICK_S):
        with suppress(StorageError):  # the time limit must hold even with the ledger gone
            invocation = ledger.fresh(invocation)
        _end_if_overdue(ledger, invocation, files)
    settle(ledger, invocation, watched)


def enforce(ledger: Ledger, invocation: Invocation) -> None:
    """Do once, for an invocation that has no runner, what its runner would do."""
    _end_if_overdue(ledger, invocation, _files(ledger, invocation))
    if not identity.is_alive(process_of(invocation)):
        settle(ledger, invocation, watched=True)


def end_processes(invocation: Invocation) -> None:
    """On return neither `claude` nor any descendant of it lives."""
    process = process_of(invocation)
    # Listed first: once `claude` is gone, one that has shed the marker can't be traced to it.
    family = tree.family(process, MARKER_VARIABLE, invocation.marker)
    tree.interrupt(process)
    tree.end_family(process, MARKER_VARIABLE, invocation.marker, family)


def _files(ledger: Ledger, invocation: Invocation) -> InvocationFiles:
    handle = ledger.handle(invocation.handle_id)
    return HandleFiles(ledger.project, handle).invocation(invocation.folder)


def _end_if_overdue(ledger: Ledger, invocation: Invocation, files: InvocationFiles) -> None:
    now = time.time()
    if invocation.cut_at is not None:
        if now > invocation.cut_at + _TAKE_OVER_S:
            end_processes(invocation)
    elif _lingers(files, now):
        tree.interrupt(process_of(invocation))
    elif now > invocation.deadline:
        with suppress(StorageError), ledger.transaction():
            if not ledger.fresh(invocation).cut:
                ledger.update(invocation, cut=Code.TIMEOUT, cut_at=now)
        end_processes(invocation)
    # The last guard, for an agent whose loss no check of its file could foresee.
    elif size_of(files.stderr) and ran_without_agent(read_end(files.stderr)):
        end_processes(invocation)


def _lingers(files: InvocationFiles, now: float) -> bool:
    """It has printed its result, and doesn't exit."""
    printed = size_of(files.stdout) and now > modified(files.stdout) + _LINGER_S
    return bool(printed and read_result(files.stdout))
