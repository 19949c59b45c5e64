"""The `gc` command: removes old files, but keeps the ledger's rows, reports and unmerged work."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from bridge.claude.transcript.entries import modified
from bridge.git import errors, gc, remove_worktree
from bridge.git.user_files import Saved
from bridge.model.errors import StorageError
from bridge.runner.open_ledger import open_ledger
from bridge.store import gc_queries
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.rows import Handle, Turn
from bridge.tracking.repositories import project_site

_SPAWN_S = 600


@dataclass(frozen=True)
class Pruned:
    """Something that `gc` removed, or would remove in a dry run."""

    kind: str
    """`handle`, `worktree`, `saved`, `merge`, `scratch`, or `snapshots` for the unused ones."""
    handle: str | None
    path: str
    bytes: int


@dataclass
class Pruning:
    removed: list[Pruned] = field(default_factory=list)
    no_undo: list[str] = field(default_factory=list)
    """The turns that can no longer be undone, such as `critic#3`."""
    saved: list[Saved] = field(default_factory=list)
    """What only the removed worktrees had."""


def prune(
    project: Project, env: Mapping[str, str], age_s: float, open_too: bool, dry_run: bool
) -> Pruning:
    """Remove what is older than the age. `open_too` includes the snapshots of open handles."""
    done, cutoff = Pruning(), time.time() - age_s
    with open_ledger(project) as ledger:
        turns = gc_queries.turns_with_snapshots(ledger)
        old = list(_old_handles(ledger, cutoff))
        for handle in old:
            folder = HandleFiles(project, handle).folder
            done.removed.append(Pruned("handle", handle.name, folder, gc.size_of(folder)))
            if not dry_run:
                # Remove the files first: on a full disk, the ledger needs the space.
                shutil.rmtree(folder)
                _mark(ledger, handle)
        if not os.path.isdir(project.snapshots):
            return done
        _prune_worktrees(ledger, env, done, dry_run)
        gone, batch = {handle.id for handle in old}, ledger.open_batch()
        expired = [
            turn
            for turn in turns
            if turn.ended_at is not None and not (batch and batch.id == turn.batch_id)
            if turn.handle_id in gone or (open_too and turn.ended_at <= cutoff)
        ]
        with suppress(errors.GitError, OSError):
            _prune_store(ledger, env, expired, cutoff, done, dry_run)
    return done


def _old_handles(ledger: Ledger, cutoff: float) -> Iterator[Handle]:
    """Yield the handles that were closed before the cutoff, and whose files nothing still needs."""
    batch, needed = ledger.open_batch(), gc_queries.authors_of_attachments(ledger)
    for handle in ledger.handles(closed=True):
        is_old = handle.closed_at is not None and handle.closed_at <= cutoff
        # The open batch may not have read a closed handle's last report yet.
        in_open_batch = batch is not None and batch.id == handle.batch_id
        is_needed = in_open_batch or handle.id in needed or ledger.has_work(handle.id)
        if is_old and not is_needed and os.path.isdir(HandleFiles(ledger.project, handle).folder):
            yield handle


def _prune_worktrees(ledger: Ledger, env: Mapping[str, str], done: Pruning, dry_run: bool) -> None:
    """Remove the worktrees that no open handle uses, and that hold no unmerged work."""
    project = ledger.project
    site = project_site(project, None, env)
    in_use = [handle.worktree for handle in ledger.handles() if handle.worktree]
    for path, problem in gc.leftovers(project.snapshots, project.worktrees, in_use):
        name = os.path.basename(path)
        being_spawned = modified(os.path.join(path, ".git")) > time.time() - _SPAWN_S
        if problem != "unknown" and name not in in_use and not being_spawned:
            with suppress(errors.GitError, OSError):
                size = gc.size_of(path)
                if dry_run:
                    remove_worktree.check_merged(site, path)
                elif saved := remove_worktree.remove(site, path):
                    done.saved.append(saved)
                done.removed.append(Pruned("worktree", name.rpartition("-")[0], path, size))


def _prune_store(
    ledger: Ledger,
    env: Mapping[str, str],
    expired: list[Turn],
    cutoff: float,
    done: Pruning,
    dry_run: bool,
) -> None:
    """Remove old saved work, and the snapshots that only the expired turns or nothing needs."""
    project, ids = ledger.project, {turn.id for turn in expired}
    with ledger.frozen():  # a turn that ends now hands its snapshot over from the one to the other
        running, turns = ledger.in_flight(), gc_queries.turns_with_snapshots(ledger)
    keep = {name for turn in turns if turn.id not in ids for name in turn.snapshots}
    keep.update(one.snapshot for one in running if one.snapshot)
    for handle in gc_queries.handles_that_may_be_checked(ledger):
        checked = handle.last_check.after if handle.last_check else None
        keep.update(filter(None, (handle.before_check, checked)))
        for baseline in handle.profile.baselines:
            keep.update(filter(None, (baseline.files, baseline.supplied)))
    last_end = max((turn.ended_at or 0 for turn in expired), default=0)
    age = gc.Age(cutoff, settled_at=min([last_end, *(one.started_at for one in running)]))
    worktrees = [one.path for one in done.removed if one.kind == "worktree"]
    found = gc.prune(project_site(project, None, env), keep, age, worktrees, dry_run)
    for kind, path, size in found.garbage:
        done.removed.append(
            Pruned(kind, os.path.basename(path) if kind == "merge" else None, path, size)
        )
    done.no_undo = [
        f"{ledger.handle(turn.handle_id).name}#{turn.number}"
        for turn in expired
        if turn.changes and not found.snapshots.isdisjoint(turn.snapshots)
    ]


def _mark(ledger: Ledger, handle: Handle) -> None:
    """Record that a handle was pruned, if the ledger can be written.

    Without the record, its turns only report that their answers are missing.
    """
    with suppress(StorageError), ledger.write() as tx:
        tx.update(handle, pruned=True)
        for turn in tx.undelivered(handle.id):
            tx.update(turn, delivered=True)
