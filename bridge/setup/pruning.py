"""Removing the files of handles that were closed long ago. Their ledger rows and reports stay."""

import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass

from bridge.claude.entries import size_of
from bridge.rules.errors import StorageError
from bridge.runner.recovery import open_ledger
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.rows import Handle


@dataclass(frozen=True)
class Pruned:
    handle: str
    path: str
    bytes: int


def prune(project: Project, age_s: float, dry_run: bool) -> list[Pruned]:
    pruned = []
    with open_ledger(project) as ledger:
        for handle in ledger.handles(closed=True):
            folder = HandleFiles(project, handle).folder
            old = handle.closed_at is not None and handle.closed_at <= time.time() - age_s
            # The open batch may not have read a closed handle's last report yet.
            in_open_batch = (batch := ledger.open_batch()) and batch.id == handle.batch_id
            if not old or in_open_batch or ledger.has_work(handle.id) or not os.path.isdir(folder):
                continue
            files = (os.path.join(at, name) for at, _, names in os.walk(folder) for name in names)
            pruned.append(Pruned(handle.name, folder, sum(map(size_of, files))))
            if not dry_run:
                shutil.rmtree(folder)  # first, since the ledger may need the room
                _mark(ledger, handle)
    return pruned


def _mark(ledger: Ledger, handle: Handle) -> None:
    """Unmarked, its turns say only that someone has removed their answers."""
    with suppress(StorageError), ledger.write() as tx:
        tx.update(handle, pruned=True)
        for turn in tx.undelivered(handle.id):
            tx.update(turn, delivered=True)
