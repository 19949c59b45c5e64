"""Facts about a supervised process: whether it runs, its age, and its descendants."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress

from bridge.model.processes import ProcessId
from bridge.store.config import MARKER_VARIABLE
from bridge.store.files import read_text
from bridge.store.layout import ProcessFiles, process_files
from bridge.store.reader import Reader
from bridge.store.rows import Process
from bridge.system import identity, locks, namespaces
from bridge.system.tree import Tree
from bridge.util.atomic_write import write_in_existing_folder


def is_running(ledger: Reader, process: Process) -> bool:
    if namespaces.can_see(process.namespace):
        return identity.is_alive(process.identity)
    return locks.is_held(process_files(ledger, process).stdout)


def on_this_boot(process: Process) -> bool:
    """True if the steady clock still counts from the same moment as when the process started."""
    same_boot = process.boot == namespaces.boot_id()
    return same_boot and (process.clock_at or 0) <= namespaces.steady_clock()


def age_of(process: Process) -> float:
    """Return the seconds since its start. Sleep and changes to the wall clock don't count."""
    if process.clock_at is None or not on_this_boot(process):
        return max(time.time() - process.started_at, 0.0)
    return namespaces.steady_clock() - process.clock_at


def tree_of(ledger: Reader, process: Process) -> Tree:
    seen: frozenset[ProcessId] = frozenset()
    sessions: frozenset[int] = frozenset()
    path = process_files(ledger, process).descendants
    with suppress(OSError, ValueError, TypeError):
        saved = json.loads(read_text(path))
        seen = frozenset(ProcessId(*one[:3]) for one in saved)
        sessions = frozenset(session for one in saved for session in one[3:])
    runner = ledger.handle(process.handle_id).runner
    return Tree(process.identity, MARKER_VARIABLE, process.marker, runner, seen, sessions)


def save_descendants(files: ProcessFiles, sessions: Mapping[ProcessId, int]) -> None:
    """Save each descendant with its session, to find it after it loses its parent and marker."""
    rows = [(*process, session) for process, session in sessions.items()]
    with suppress(OSError):
        write_in_existing_folder(files.descendants, json.dumps(rows).encode(), durable=False)
