"""A runner's work: take the handle's lock, launch and watch until nothing is left, release it."""

import math
import os
from contextlib import suppress
from functools import partial

from bridge.invocation import launch
from bridge.invocation.jobs import AnyJob, NextJob, next_job
from bridge.lifecycle.dependencies import is_decided
from bridge.model import events
from bridge.model.errors import StorageError
from bridge.rules.supervision import has_slot
from bridge.runner.liveness import note_death, runner_is_at_work
from bridge.runner.notify import Notifier
from bridge.runner.poll_ledger import polls
from bridge.store.layout import lock_path
from bridge.store.ledger import Ledger, Transaction
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Process
from bridge.supervision.process import tree_of
from bridge.system import gate, identity, locks

_POLL_S = 0.05


def main(args: list[str]) -> None:
    root, handle_id = args
    run(Project(root), int(handle_id))


def run(project: Project, handle_id: int) -> None:
    """Work through the handle's queue. If the project is renamed meanwhile, follow it."""
    os.chdir(project.state)  # the working directory follows a rename
    inode, lock = os.stat(project.ledger).st_ino, None
    while True:
        try:
            with Ledger(project) as ledger:
                lock = lock or _take_over(ledger, handle_id)
                if lock:
                    _work(ledger, handle_id, lock, inode)
                return
        except StorageError:
            moved = _new_place(inode)
            if moved is None or moved == project:
                raise
            project = moved


def _work(ledger: Ledger, handle_id: int, lock: locks.Lock, inode: int) -> None:
    notifier = Notifier(ledger, handle_id)
    while True:
        if process := ledger.running_process(handle_id):
            _watch(ledger, process, inode, notifier)
        notifier.send_due()
        with ledger.write() as tx:
            if not tx.has_work(handle_id):
                tx.update(tx.handle(handle_id), runner_pid=None)
                lock.release()
                break
            job = _job_with_a_slot(tx, handle_id)
        if job:
            _launch(ledger, job)
        else:
            _wait_for_a_slot(ledger, handle_id, notifier)
    notifier.send_due()


def _watch(ledger: Ledger, process: Process, inode: int, notifier: Notifier) -> None:
    # The rest of the runner's code loads here, while the first process is starting.
    import orjson  # noqa: F401

    from bridge.invocation.kinds import supervised
    from bridge.supervision.watch import watch

    tree = tree_of(ledger, process)
    try:
        watch(supervised(ledger, process), notifier.send_due)
    except StorageError:
        # With its ledger gone, the worker would go on unseen, and a new one could run beside it.
        if _new_place(inode) is None:
            tree.end()
        raise
    gate.reap()


def _new_place(inode: int) -> Project | None:
    """Return the project that has our ledger now, or None if it was deleted or replaced."""
    with suppress(OSError):
        project = Project(os.path.dirname(os.path.dirname(os.getcwd())))
        if os.stat(project.ledger).st_ino == inode:
            return project
    return None


def _take_over(ledger: Ledger, handle_id: int) -> locks.Lock | None:
    """Take the handle's lock and become its runner. Returns None if it has a runner already."""
    handle = ledger.handle(handle_id)
    if (lock := locks.acquire(lock_path(ledger.project, handle_id))) is None:
        return None
    with ledger.write() as tx:
        note_death(tx, handle_id)
        tx.update(handle, runner_pid=os.getpid(), runner=identity.identify(os.getpid()))
        if process := tx.running_process(handle_id):
            tx.log(handle_id, events.Adopted(process.pid), process.turn)
    return lock


def _launch(ledger: Ledger, job: NextJob) -> None:
    if isinstance(job, AnyJob):
        hold = partial(launch.hold, job=job, prepared=launch.prepare(ledger, job))
    else:
        hold = partial(job.hold, prepared=job.prepare(ledger))
    with ledger.write() as tx:
        # A stop, a new setting or another runner may have changed the job meanwhile.
        unchanged = _job_with_a_slot(tx, job.handle.id) == job
        held = hold(tx) if unchanged else None
    if held:
        held.release()
    elif unchanged and not isinstance(job, AnyJob):
        job.clean_up(ledger)


def _job_with_a_slot(tx: Transaction, handle_id: int) -> NextJob | None:
    job = next_job(tx, handle_id)
    return job if job and _has_slot(tx, job.handle) else None


def _has_slot(ledger: Reader, handle: Handle) -> bool:
    free = handle.settings.max_in_flight - len(ledger.slot_holders())
    if free <= 0:
        return False

    def can_launch(ahead: int) -> bool:
        return runner_is_at_work(ledger.project, ledger.handle(ahead))

    return has_slot(handle.id, ledger.slot_line(), free, can_launch)


def _wait_for_a_slot(ledger: Ledger, handle_id: int, notifier: Notifier) -> None:
    for _ in polls(ledger, math.inf, _POLL_S):
        notifier.send_due()
        head = ledger.head(handle_id)
        if head and head.blocked and is_decided(ledger, head):
            return
        if _has_slot(ledger, ledger.handle(handle_id)) or not ledger.has_work(handle_id):
            return
