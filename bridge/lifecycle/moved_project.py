"""Updates the ledger after its project has been renamed, moved or copied."""

import os
import time

from bridge.claude.launch.command import new_session_id
from bridge.lifecycle import handoff, turns
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.prompts import built_in, fill
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.project import Project
from bridge.store.rows import Handle, Location
from bridge.util.paths import rebased


def record_location(tx: Transaction) -> None:
    """Record the project's current location.

    If the project is a copy, its handles first give up the original's processes and sessions.
    """
    project, inode = tx.project, os.stat(tx.project.ledger).st_ino
    location = tx.location() or _first_location(tx, inode)
    earlier = Project(location.root).ledger
    original_is_there = os.path.exists(earlier) and not os.path.samefile(earlier, project.ledger)
    if location.root != project.root and (location.inode != inode or original_is_there):
        for handle in tx.handles(closed=True):
            _separate_copy(tx, handle, location.root)
    if location.root != project.root and (batch := tx.open_batch()):
        for event in tx.batch_events(batch.id):
            tx.update(event, data=rebased(event.data, location.root, project.root))
    tx.update(location, root=project.root, inode=inode)


def update_paths(tx: Transaction, handle: Handle) -> Handle:
    """Update a handle's paths to the project's current location, and return the handle."""
    old, new = handle.root, tx.project.root
    if old in (new, ""):
        return handle
    tx.update(tx.latest_generation(handle.id), by_path=True)
    note = fill(built_in("moved"), old=old, new=new)
    profile = handle.profile.moved(old, new)
    return tx.update(handle, profile=profile, root=new, notes=(*handle.notes, note))


def _first_location(tx: Transaction, inode: int) -> Location:
    """Record a first location. Format 1 stored none, but a report's path reveals the old root."""
    root, handles = tx.project.root, tx.handles(closed=True)
    for handle in handles:
        turn = tx.newest_turn(handle.id)
        ending = HandleFiles(Project(os.sep), handle).report(turn.number)
        if turn.report_path and turn.report_path.endswith(ending) and turn.report_path != ending:
            root = turn.report_path.removesuffix(ending)
    for handle in handles:
        if not handle.root:
            tx.update(handle, root=root)
    return tx.insert(Location(root, inode, os.urandom(8).hex()))


def _separate_copy(tx: Transaction, handle: Handle, original: str) -> None:
    """Separate a copied handle from its original.

    The processes and queued turns stay with the original. The copy continues in a fork of the
    session.
    """
    tx.update(handle, runner_pid=None, runner=None)
    if process := tx.running_process(handle.id):
        tx.update(process, ended_at=time.time(), marker="", pid=0)
    if invocation := tx.running(handle.id):
        tx.update(invocation, ended_at=time.time(), outcome=ErrorCode.STOPPED)
    if head := tx.head(handle.id):
        head = tx.update(head, may_have_acted=head.may_have_acted or invocation is not None)
        cause = f"it belongs to {original}, of which this project is a copy"
        turns.end(tx, head, Fault(ErrorCode.STOPPED, cause))
    generation = tx.latest_generation(handle.id)
    if giver := handoff.handing_over(tx, generation):  # its session belongs to the original
        if giver.digest_due:
            handoff.fall_back(tx, giver, "the project is a copy")
        tx.update(giver, digest_owed=None)
    if not generation.retired:
        source = generation.session_id if generation.resumable else generation.fork_of
        tx.update(
            generation,
            session_id=new_session_id(),
            session_used=False,
            resumable=False,
            fork_of=source,
        )
