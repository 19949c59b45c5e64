"""An invocation's processes: whether they run, for how long they have, and which they are."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress

from bridge.model.processes import ProcessId
from bridge.store.config import MARKER_VARIABLE
from bridge.store.files import read_text, write_new
from bridge.store.layout import InvocationFiles, invocation_files
from bridge.store.reader import Reader
from bridge.store.rows import Invocation
from bridge.system import identity, locks
from bridge.system.tree import Tree


def is_running(ledger: Reader, invocation: Invocation) -> bool:
    if identity.can_see(invocation.namespace):
        return identity.is_alive(invocation.process)
    return locks.is_held(invocation_files(ledger, invocation).stdout)


def on_this_boot(invocation: Invocation) -> bool:
    """Whether the steady clock still counts from where it did at the launch."""
    return invocation.boot == identity.boot() and (invocation.clock_at or 0) <= time.monotonic()


def age_of(invocation: Invocation) -> float:
    """Since its launch, less the time that the machine slept, and whatever the clock was set to."""
    if invocation.clock_at is None or not on_this_boot(invocation):
        return max(time.time() - invocation.started_at, 0.0)
    return time.monotonic() - invocation.clock_at


def tree_of(ledger: Reader, invocation: Invocation) -> "Tree":
    seen: frozenset[ProcessId] = frozenset()
    path = invocation_files(ledger, invocation).descendants
    with suppress(OSError, ValueError, TypeError):
        seen = frozenset(ProcessId(*one) for one in json.loads(read_text(path)))
    runner = ledger.handle(invocation.handle_id).runner
    return Tree(invocation.process, MARKER_VARIABLE, invocation.marker, runner, seen)


def remember(files: InvocationFiles, descendants: Iterable[ProcessId]) -> None:
    """So that they are found even when they have lost their parent and hidden their marker."""
    with suppress(OSError):
        write_new(files.descendants, json.dumps(list(descendants)).encode())
