"""The bridge's private git folder, and the snapshot records in it.

objects/    git objects that the user's repository lacks
snapshots/  one record for each snapshot
worktrees/  one record for each worktree
scratch/    the files of calls that are under way, or were killed
saved/      what an undo or a merge overwrote
unmerged/   the work of worktrees that were removed by force
"""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from bridge.git.command import Git
from bridge.git.errors import Gone
from bridge.util.atomic_write import write_whole


class Raw(NamedTuple):
    """A file as it was on disk, before line endings and filters."""

    blob: str
    permissions: int


class Snapshot(NamedTuple):
    tree: str
    head: str | None
    raw: dict[str, Raw]
    """The exact bytes of each file that differed from HEAD."""
    skipped: dict[str, str]
    """The large files, unreadable files and nested repositories, with marks that show a change."""
    ignored: list[str]


def save(git: Git, snapshot: Snapshot) -> str:
    """Store the snapshot and return its name. Equal snapshots get the same name."""
    data = json.dumps(snapshot, sort_keys=True).encode()
    # `hashlib` would load OpenSSL into every runner, and keep it there for the whole turn.
    name = git.run("hash-object", "--stdin", stdin=data).decode().strip()
    write_whole(os.path.join(git.store, "snapshots", name), data, durable=False)
    return name


def save_tree(git: Git, tree: str) -> str:
    return save(git, Snapshot(tree, None, {}, {}, []))


def load(store: str, name: str) -> Snapshot:
    try:
        tree, head, raw, skipped, ignored = read(os.path.join(store, "snapshots", name))
    except (FileNotFoundError, ValueError):
        raise Gone(f"the snapshot {name} is no longer stored") from None
    return Snapshot(tree, head, {path: Raw(*raw[path]) for path in raw}, skipped, ignored)


def read(path: str) -> Any:
    with open(path, "rb") as file:
        return json.load(file)


@contextmanager
def scratch(store: str) -> Iterator[str]:
    folder = os.path.join(store, "scratch", os.urandom(8).hex())
    os.makedirs(folder)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def new_place(store: str, folder: str, label: str) -> str:
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{label}-{os.urandom(3).hex()}"
    return os.path.join(store, folder, name)


def entries(folder: str) -> list[str]:
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []
