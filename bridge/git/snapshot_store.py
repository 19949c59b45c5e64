"""The bridge's private git folder, and the snapshot records in it.

objects/    git objects that the user's repository lacks
snapshots/  one record for each snapshot
worktrees/  one record for each worktree
supplied/   for each worktree, the ignored files that it was given
scratch/    the files of calls that are under way, or were killed
merges/     one record for each handle's last merge
saved/      the only copies of files that a command replaced
untold/     a note of each folder of saved work that a command has yet to tell the user of
unmerged/   the work of worktrees that were removed by force
"""

import json
import os
import shutil
import time
from _blake2 import blake2b  # `hashlib` has the same, but would load OpenSSL into every runner
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from bridge.git.command import Git
from bridge.git.errors import Gone
from bridge.util.atomic_write import write_whole


class Raw(NamedTuple):
    """A file as it was on disk, before line endings and filters."""

    blob: str
    permissions: int | None
    """None if the file takes the permissions that a checkout would give it."""


class Attribution(NamedTuple):
    """Whose the changes are that a turn's second snapshot shows."""

    others: Sequence[str] = ()
    """The changed paths that the turn can't have written."""
    doubtful: Sequence[str] = ()
    """The changed paths that someone else may have written too."""
    unrecorded: Sequence[str] = ()
    """The ignored paths that the turn overwrote or deleted. No snapshot has their content."""
    made_ignored: Mapping[str, str] = {}
    """The ignored files that the turn's file tools made, with marks that show a later edit."""


class Snapshot(NamedTuple):
    """A working tree at one moment. The fields are stored in this order, so add only at the end."""

    tree: str
    head: str | None
    raw: Mapping[str, Raw] = {}
    """The exact bytes of each file that differed from HEAD."""
    skipped: Mapping[str, str] = {}
    """The large files, unreadable files and nested repositories, with marks that show a change."""
    ignored: Sequence[str] = ()
    private_folders: Mapping[str, int] = {}
    """The permissions of each folder that is closed to the group or to others."""
    attribution: Attribution = Attribution()
    submodules: Mapping[str, str] = {}
    """For a worktree, the fingerprint that each submodule was supplied with."""


def save(git: Git, snapshot: Snapshot) -> str:
    """Store the snapshot and return its name. Equal snapshots get the same name."""
    name, data = encode(snapshot)
    write_whole(os.path.join(git.store, "snapshots", name), data, durable=False)
    return name


def encode(snapshot: Snapshot) -> tuple[str, bytes]:
    """Return the snapshot's name and its record."""
    data = json.dumps(snapshot, sort_keys=True).encode()
    return blake2b(data, digest_size=20).hexdigest(), data


def load(store: str, name: str) -> Snapshot:
    try:
        stored = Snapshot(*read(os.path.join(store, "snapshots", name)))
    except (FileNotFoundError, ValueError):
        raise Gone(f"the snapshot {name} is no longer stored") from None
    raw = {path: Raw(*one) for path, one in stored.raw.items()}
    return stored._replace(raw=raw, attribution=Attribution(*stored.attribution))


def is_stored(store: str, name: str) -> bool:
    return os.path.exists(os.path.join(store, "snapshots", name))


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
        remove_tree(folder)


def remove_tree(folder: str) -> None:
    """Delete as much of a folder as possible, also if it holds read-only folders."""
    shutil.rmtree(folder, ignore_errors=True)
    if os.path.isdir(folder):
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                if not os.path.islink(path):
                    with suppress(OSError):
                        os.chmod(path, 0o700)
        shutil.rmtree(folder, ignore_errors=True)


def new_place(store: str, folder: str, label: str) -> str:
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{label}-{os.urandom(3).hex()}"
    return os.path.join(store, folder, name)


def entries(folder: str) -> list[str]:
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []
