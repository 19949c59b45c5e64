"""The `gc` command: removes the files of long-closed handles, but keeps their rows and reports."""

import os
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from bridge.claude.transcript.entries import modified, size_of
from bridge.git import errors, gc, worktrees
from bridge.model.errors import StorageError
from bridge.runner.open_ledger import open_ledger
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.rows import Handle
from bridge.tracking.repositories import project_site

_SPAWN_S = 600


@dataclass(frozen=True)
class Pruned:
    """A folder that `gc` removed, or would remove in a dry run."""

    handle: str
    path: str
    bytes: int


def prune(project: Project, env: Mapping[str, str], age_s: float, dry_run: bool) -> list[Pruned]:
    pruned = []
    with open_ledger(project) as ledger:
        for handle in ledger.handles(closed=True):
            folder = HandleFiles(project, handle).folder
            old = handle.closed_at is not None and handle.closed_at <= time.time() - age_s
            # The open batch may not have read a closed handle's last report yet.
            batch = ledger.open_batch()
            in_open_batch = batch is not None and batch.id == handle.batch_id
            if not old or in_open_batch or ledger.has_work(handle.id) or not os.path.isdir(folder):
                continue
            pruned.append(Pruned(handle.name, folder, _bytes_in(folder)))
            if not dry_run:
                # Remove the files first: on a full disk, the ledger needs the space.
                shutil.rmtree(folder)
                _mark(ledger, handle)
        if os.path.isdir(project.snapshots):
            pruned += _prune_git(ledger, env, age_s, dry_run)
    return pruned


def _prune_git(ledger: Ledger, env: Mapping[str, str], age_s: float, dry_run: bool) -> list[Pruned]:
    """Remove unused worktrees that hold no unmerged work, and then unused snapshots."""
    project, pruned = ledger.project, []
    site = project_site(project, None, env)
    in_use = [handle.worktree for handle in ledger.handles() if handle.worktree]
    for path, problem in gc.leftovers(project.snapshots, project.worktrees, in_use):
        name = os.path.basename(path)
        being_spawned = modified(os.path.join(path, ".git")) > time.time() - _SPAWN_S
        if problem != "unknown" and name not in in_use and not being_spawned:
            with suppress(errors.GitError):
                size = _bytes_in(path)
                if dry_run:
                    worktrees.check_merged(site, path)
                else:
                    worktrees.remove(site, path)
                pruned.append(Pruned(name.rpartition("-")[0], path, size))
    if not dry_run:
        with suppress(errors.GitError, OSError):
            gc.prune(site, ledger.snapshots_in_use(), saved_before=time.time() - age_s)
    return pruned


def _bytes_in(folder: str) -> int:
    return sum(
        size_of(os.path.join(at, name)) for at, _, names in os.walk(folder) for name in names
    )


def _mark(ledger: Ledger, handle: Handle) -> None:
    """Record that a handle was pruned, if the ledger can be written.

    Without the record, its turns only report that their answers are missing.
    """
    with suppress(StorageError), ledger.write() as tx:
        tx.update(handle, pruned=True)
        for turn in tx.undelivered(handle.id):
            tx.update(turn, delivered=True)
