"""A runner's work: take the handle's lock, launch and watch until nothing is left, release it."""

import math
import os

from bridge.invocation import launch
from bridge.invocation.jobs import AnyJob, next_job
from bridge.rules import events
from bridge.rules.supervision import has_slot
from bridge.runner.presence import has_runner, is_outdated, note_death
from bridge.runner.recovery import polls
from bridge.store.layout import lock_path
from bridge.store.ledger import Ledger, Transaction
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle
from bridge.store.schema import FORMAT
from bridge.system import gate, locks

_POLL_S = 0.05


def run(project: Project, handle_id: int) -> None:
    with Ledger(project) as ledger:
        if (lock := _take_over(ledger, handle_id)) is None:
            return
        while True:
            if invocation := ledger.running(handle_id):
                # Imported after the launch, while `claude` starts.
                from bridge.invocation.watch import watch

                watch(ledger, invocation)
                gate.reap()
            with ledger.write() as tx:
                if not tx.has_work(handle_id):
                    tx.update(tx.handle(handle_id), runner_pid=None)
                    lock.release()
                    return
                job = _job_with_a_slot(tx, handle_id)
            if job:
                _launch(ledger, job)
            else:
                _wait_for_a_slot(ledger, handle_id)


def _take_over(ledger: Ledger, handle_id: int) -> locks.Lock | None:
    """None if the handle has a runner. One of an earlier release is outwaited."""
    handle = ledger.handle(handle_id)
    succeeds = is_outdated(handle)
    if succeeds:
        with ledger.write() as tx:
            tx.update(handle, runner_format=FORMAT)
    if (lock := locks.acquire(lock_path(ledger.project, handle_id), wait=succeeds)) is None:
        return None
    with ledger.write() as tx:
        if not succeeds:
            note_death(tx, handle_id)
        tx.update(handle, runner_pid=os.getpid(), runner_format=FORMAT)
        if invocation := tx.running(handle_id):
            tx.log(handle_id, events.Adopted(invocation.pid), invocation.turn)
    return lock


def _launch(ledger: Ledger, job: AnyJob) -> None:
    prepared = launch.prepare(ledger, job)
    with ledger.write() as tx:
        # A stop, a new setting or another runner may have come between.
        unchanged = _job_with_a_slot(tx, job.handle.id) == job
        held = launch.hold(tx, job, prepared) if unchanged else None
    if held:
        held.release()


def _job_with_a_slot(tx: Transaction, handle_id: int) -> AnyJob | None:
    job = next_job(tx, handle_id)
    return job if job and _has_slot(tx, job.handle) else None


def _has_slot(ledger: Reader, handle: Handle) -> bool:
    free = handle.settings.max_in_flight - ledger.slots_taken()
    if free <= 0:
        return False
    return has_slot(
        handle.id, ledger.slot_line(), free, lambda ahead: has_runner(ledger.project, ahead)
    )


def _wait_for_a_slot(ledger: Ledger, handle_id: int) -> None:
    for _ in polls(ledger, math.inf, _POLL_S, enforce=True):
        if _has_slot(ledger, ledger.handle(handle_id)) or not ledger.has_work(handle_id):
            return
