"""Dealing with the invocations of runners that have died. Nothing here launches anything."""

import time

from bridge.claude.entries import size_of
from bridge.runner.start import has_runner
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle, Invocation
from bridge.system.identity import ProcessId, is_alive


def process_of(invocation: Invocation) -> ProcessId:
    return ProcessId(invocation.pid, invocation.boot, invocation.born)


def note_runner_death(ledger: Ledger, handle_id: int) -> Handle:
    """Call inside a transaction, knowing that no earlier runner holds the handle's lock."""
    handle = ledger.handle(handle_id)
    if handle.runner_pid is None:
        return handle
    ledger.log(handle.id, "runner_died", f"its runner (pid {handle.runner_pid}) was found dead")
    return ledger.update(handle, runner_pid=None)


def recover_orphans(ledger: Ledger, enforce: bool = False) -> None:
    """Settle every invocation that has ended with no runner to see it.

    With `enforce`, also end those that their runner would have ended by now, to free their slots.
    """
    for invocation in ledger.in_flight():
        alive = is_alive(process_of(invocation))
        if alive and not (enforce and _may_be_overdue(ledger, invocation)):
            continue
        with ledger.transaction():
            if has_runner(ledger, invocation.handle_id):
                continue
            note_runner_death(ledger, invocation.handle_id)
        # Imported only when needed: they bring in psutil.
        from bridge.runner import settle, watch

        if alive:
            watch.enforce(ledger, invocation)
        else:
            settle.settle(ledger, invocation, watched=False)


def _may_be_overdue(ledger: Ledger, invocation: Invocation) -> bool:
    files = HandleFiles(ledger.project, ledger.handle(invocation.handle_id))
    printed = size_of(files.invocation(invocation.folder).stdout)
    return bool(invocation.cut or printed or time.time() > invocation.deadline)
