"""Write recorded files to a staging folder, and plan the renames into a working tree."""

import filecmp
import io
import os
import stat
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bridge.git.changes import Edit, tree_edits
from bridge.git.command import Git, decode_list, encode_list
from bridge.git.errors import Gone
from bridge.git.journal import Plan, staging
from bridge.git.locate import has_file, is_folder, is_under, occupant
from bridge.git.snapshot_store import Raw, Snapshot, scratch


class Side(NamedTuple):
    """A working tree, and the edits that would bring it to the tree `goal`."""

    git: Git
    now: Snapshot
    goal: str
    edits: dict[str, Edit]


class Rewrite(NamedTuple):
    """Files of one working tree that are to be replaced, added or deleted."""

    git: Git
    staged: str
    paths: list[str]
    in_the_way: set[str]
    """The files that the rewrite would destroy, and that no snapshot or edit accounts for."""


def write_files(
    git: Git, tree: str, paths: Collection[str] | None, raw: Mapping[str, Raw], target: str
) -> list[str]:
    """Write the tree's files, or only `paths`, into an empty folder. Return their paths."""
    os.makedirs(target, exist_ok=True)
    with scratch(git.store) as folder:
        variables = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
        git.line("read-tree", tree, **variables)
        listed = decode_list(git.run("ls-tree", "-r", "-z", "--name-only", tree))
        wanted = [path for path in listed if paths is None or path in paths]
        if any(map(is_attributes_file, paths or ())):
            # Git prefers the attributes in the working tree, and these are about to change.
            variables["GIT_WORK_TREE"] = target
        clean = encode_list(path for path in wanted if path not in raw)
        args = ("checkout-index", f"--prefix={target}/", "-z", "--stdin")
        git.run(*args, stdin=clean, ok=(0,), **variables)
    _write_raw(git, {path: raw[path] for path in wanted if path in raw}, target)
    return wanted


def is_attributes_file(path: str) -> bool:
    return os.path.basename(path) == ".gitattributes"


def _write_raw(git: Git, files: Mapping[str, Raw], target: str) -> None:
    if not files:
        return
    blobs = encode_list((raw.blob for raw in files.values()), "\n")
    output = io.BytesIO(git.run("cat-file", "--batch", stdin=blobs))
    for path, raw in files.items():
        size = output.readline().split()[-1]
        if not size.isdigit():
            raise Gone(f"the recorded content of {path!r} is no longer stored")
        full = os.path.join(target, path)
        os.makedirs(os.path.dirname(full), exist_ok=True)
        with open(full, "xb") as file:
            file.write(output.read(int(size)))
        output.readline()
        os.chmod(full, raw.permissions)


def toward(git: Git, now: Snapshot, goal: str) -> Side:
    edits = tree_edits(git, now.tree, goal)
    return Side(
        git, now, goal, {path: edits[path] for path in edits if not is_under(path, git.own)}
    )


def prepare(side: Side, paths: set[str], raw: Mapping[str, Raw], name: str) -> Rewrite:
    """Stage the goal's version of each path, leaving out the files that already match it."""
    git, now, goal, edits = side
    staged = os.path.join(staging(git.store), name)
    if paths:
        write_files(git, goal, paths, raw, staged)
    flipped = {path for path, edit in edits.items() if edit.old_mode != edit.new_mode}
    for path in paths.difference(raw):
        if has_file(git.root, path) and has_file(staged, path):
            inherit_permissions(git.root, staged, path, path in flipped)
    differing = {path for path in paths if not _is_same(git.root, staged, path)}
    unrecorded = {*now.ignored, *now.skipped}
    in_the_way = set()
    for path in differing:
        for file in _displaced(git.root, path):
            if file not in differing or is_under(file, unrecorded):
                in_the_way.add(file)
    return Rewrite(git, staged, sorted(differing), in_the_way)


def inherit_permissions(root: str, staged: str, path: str, flip: bool = False) -> None:
    """Give a staged file the permissions of the file that it replaces.

    Git records only the executable bit, and a private file must stay private. `flip` says that git
    has changed that bit.
    """
    old, new = (os.lstat(os.path.join(side, path)).st_mode for side in (root, staged))
    if old != new and stat.S_ISREG(old) and stat.S_ISREG(new):
        mode = with_executable_bit(old, of=new) if flip else old
        os.chmod(os.path.join(staged, path), stat.S_IMODE(mode))


def with_executable_bit(mode: int, of: int) -> int:
    """Return `mode` with the executable bit of `of`, set for everyone who may read the file."""
    plain = stat.S_IFMT(mode) | (mode & 0o666)
    for_readers = (mode & 0o444) >> 2
    return plain | for_readers if of & stat.S_IXUSR else plain


def _is_same(root: str, staged: str, path: str) -> bool:
    exists, is_wanted = has_file(root, path), has_file(staged, path)
    if not (exists and is_wanted):
        return exists == is_wanted
    old, new = os.path.join(root, path), os.path.join(staged, path)
    if os.lstat(old).st_mode != os.lstat(new).st_mode:
        return False
    if os.path.islink(old):
        return os.readlink(old) == os.readlink(new)
    filecmp.clear_cache()
    return os.access(old, os.R_OK) and filecmp.cmp(old, new, shallow=False)


def _displaced(root: str, path: str) -> list[str]:
    """List every file and link that must be removed to free the path."""
    holder = occupant(root, path)
    if holder is None:
        return []
    if not is_folder(os.path.join(root, holder)):
        return [holder]
    names = os.listdir(os.path.join(root, holder))
    return [file for name in names for file in _displaced(root, f"{holder}/{name}")]


def plan(rewrites: Iterable[Rewrite], saved: str) -> Plan:
    whole = Plan([], [], [])
    for git, staged, paths, _ in rewrites:
        holders = {holder for path in paths if (holder := occupant(git.root, path))}
        for holder in sorted(holders):
            if not is_under(os.path.dirname(holder), holders):
                kept = os.path.join(saved, os.path.basename(staged), holder)
                whole.removals.append((os.path.join(git.root, holder), kept))
        arriving = [path for path in paths if has_file(staged, path)]
        above = {str(folder) for path in arriving for folder in Path(path).parents[:-1]}
        for folder in sorted(above):
            if is_under(folder, holders) or occupant(git.root, folder) is None:
                whole.folders.append(os.path.join(git.root, folder))
        for path in arriving:
            whole.arrivals.append((os.path.join(staged, path), os.path.join(git.root, path)))
    return whole


def drop_emptied_folders(rewrite: Rewrite) -> None:
    """Remove the folders that a rewrite has emptied, as git does. The project's folder stays."""
    git = rewrite.git
    folders = {str(folder) for path in rewrite.paths for folder in Path(path).parents[:-1]}
    for folder in sorted(folders - {git.prefix}, reverse=True):
        if occupant(git.root, folder) == folder:
            with suppress(OSError):
                os.rmdir(os.path.join(git.root, folder))
