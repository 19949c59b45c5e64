"""Git LFS. For a file in LFS, git holds only a pointer, and the bytes are stored apart."""

import os
import re
import shutil
from collections.abc import Collection

from bridge.git.command import Git, filters_of
from bridge.git.locate import common_folder

FILTER = "lfs"
_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize \d+\n")
_ADDED_POINTER = re.compile(rb"\+oid sha256:([0-9a-f]{64})\n")


def files_in_lfs(git: Git, paths: Collection[str]) -> set[str]:
    return {path for path, name in filters_of(git, paths).items() if name == FILTER}


def replace_pointers(git: Git, folder: str, paths: Collection[str]) -> list[str]:
    """Give each pointer in the folder its real bytes. Return the paths that LFS has no bytes for.

    This reads the repository's own LFS store, so it works whatever the user's smudge settings
    are, and never uses the network.
    """
    pointers = {path: oid for path in paths if (oid := _object_id(os.path.join(folder, path)))}
    if not pointers:
        return []
    storage, missing = _storage(git), []
    for path, oid in pointers.items():
        try:
            shutil.copyfile(_object_in(storage, oid), os.path.join(folder, path))
        except FileNotFoundError:
            missing.append(path)
    return missing


def copy_objects(git: Git, patch: str, target: str) -> None:
    """Copy the bytes of each pointer that a patch adds, to a folder laid out as the LFS store."""
    with open(patch, "rb") as file:
        oids = {found[1].decode() for line in file if (found := _ADDED_POINTER.match(line))}
    if not oids:
        return
    storage = _storage(git)
    for oid in oids:
        if os.path.exists(source := _object_in(storage, oid)):
            os.makedirs(os.path.dirname(copy := _object_in(target, oid)), exist_ok=True)
            shutil.copyfile(source, copy)


def _storage(git: Git) -> str:
    folder = os.fsdecode(git.run("config", "--path", "--default=lfs", "lfs.storage")).strip()
    return os.path.join(common_folder(git.root), folder)


def _object_in(storage: str, oid: str) -> str:
    return os.path.join(storage, "objects", oid[:2], oid[2:4], oid)


def _object_id(path: str) -> str | None:
    if os.path.islink(path) or not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        pointer = _POINTER.fullmatch(file.read(1024))
    return pointer[1].decode() if pointer else None
