"""A runner's life: take the handle's lock, work until nothing is left, release it."""

import os
import time

from bridge.runner.launch import launch_next
from bridge.runner.recovery import note_runner_death, recover_orphans
from bridge.store.layout import lock_path
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.system import gate, locks

_POLL_S = 0.05
_RECOVERY_S = 0.5


def run(project: Project, handle_id: int) -> None:
    with Ledger(project) as ledger:
        with ledger.transaction():
            if (lock := locks.acquire(lock_path(project, handle_id))) is None:
                return
            handle = note_runner_death(ledger, handle_id)
            ledger.update(handle, runner_pid=os.getpid())
            if invocation := ledger.running(handle_id):
                ledger.log(handle_id, "adopted", f"a new runner took over pid {invocation.pid}")
        while True:
            if invocation:
                # Imported after the launch, while `claude` starts.
                from bridge.runner.watch import watch

                watch(ledger, invocation)
                gate.reap()
            with ledger.transaction():
                if not ledger.has_work(handle_id):
                    ledger.update(handle, runner_pid=None)
                    locks.release(lock)
                    return
            if not (invocation := launch_next(ledger, handle_id)):
                _wait_for_a_chance(ledger, handle_id)


def _wait_for_a_chance(ledger: Ledger, handle_id: int) -> None:
    """Return when a slot may be ours, or when it is time to look again in any case."""
    cap = ledger.handle(handle_id).settings.max_in_flight
    queue = ledger.unfinished(handle_id)
    not_before = queue[0].not_before if queue else 0.0
    revision = ledger.revision()
    for _ in range(int(_RECOVERY_S / _POLL_S)):
        time.sleep(_POLL_S)
        if 0 < not_before <= time.time() < not_before + _RECOVERY_S:
            return
        if revision != (revision := ledger.revision()) and ledger.slots_taken() < cap:
            return
    recover_orphans(ledger, enforce=True)
