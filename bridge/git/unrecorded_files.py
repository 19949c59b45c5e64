"""Find what a worktree holds that no snapshot records, and tell which of it was only supplied.

A file is supplied if it came with the worktree or `worktree_setup` wrote it, and it is unchanged.
"""

import filecmp
import json
import os
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from bridge.git import lfs
from bridge.git.caches import is_build_output, is_cache_name, is_named_by_chance
from bridge.git.changes import paths_in
from bridge.git.command import Git, decode_list, filters_of
from bridge.git.inner_repositories import inner_git
from bridge.git.locate import file_mark, is_under, parents_of
from bridge.git.snapshot_store import Snapshot, read
from bridge.git.snapshots import take
from bridge.util.atomic_write import write_whole


class Survey(NamedTuple):
    files: dict[str, str | None]
    """The marks of ignored files other than caches, of filtered ones and of the bridge's own."""
    unreadable: list[str]
    """The folders that can't be listed."""
    repositories: list[str]
    """The submodules and nested repositories that are not ignored."""
    empty: list[str]
    """The empty folders, other than submodules and the project's own."""
    built: list[str]
    """The well-known build folders and build output. `files` has nothing of them."""


class Supplied(NamedTuple):
    marks: dict[str, str | None]
    others: Collection[str] = ()
    """While `worktree_setup` runs, the files that were there before it, and were not supplied."""
    empty: Collection[str] = ()
    """The empty folders that were supplied."""
    built: Collection[str] = ()
    """The build output that was supplied."""


def survey(git: Git, now: Snapshot) -> Survey:
    found = _walk(git, now)
    for path in partly_hidden(git, now):
        if mark := file_mark(os.path.join(git.root, path)):
            found.files[path] = mark
    return found


def _walk(git: Git, now: Snapshot) -> Survey:
    """Survey all but the filtered files."""
    found = Survey({}, [], [], [], [])
    ignored = set(now.ignored)

    @cache
    def recorded() -> set[str]:
        return set(decode_list(git.run("ls-tree", "-r", "-d", "-z", "--name-only", now.tree)))

    def visit(folder: str, is_hidden: bool) -> None:
        try:
            entries = list(os.scandir(os.path.join(git.root, folder)))
            if entries:
                os.lstat(entries[0].path)  # a folder may allow listing, and nothing else
        except PermissionError:
            found.unreadable.append(folder)
            return
        if not entries and folder != git.prefix and folder not in recorded():
            found.empty.append(folder)
        if folder and not is_hidden and any(entry.name == ".git" for entry in entries):
            add_repository(folder)
            return
        for entry in entries:
            path = os.path.join(folder, entry.name)
            hidden = is_hidden or path in ignored or path in git.own
            is_folder = entry.is_dir(follow_symlinks=False)
            if path == ".git" or not (hidden or is_folder):
                continue
            is_cache = is_cache_name(entry.name, is_hidden) and path not in recorded()
            if is_cache and (hidden or not is_named_by_chance(git, path)):
                if is_build_output(entry.name):
                    found.built.append(path)
                continue
            if is_folder:
                visit(path, hidden)
            elif entry.is_file() or entry.is_symlink():
                found.files[path] = file_mark(entry.path)

    def add_repository(folder: str) -> None:
        found.repositories.append(folder)
        if folder not in now.skipped:  # a changed one is saved whole
            inner = inner_git(git, folder)
            files, unreadable, repositories, _, built = survey(inner, take(inner))
            found.files.update({f"{folder}/{path}": mark for path, mark in files.items()})
            found.unreadable.extend(f"{folder}/{path}" for path in unreadable)
            found.repositories.extend(f"{folder}/{path}" for path in repositories)
            found.built.extend(f"{folder}/{path}" for path in built)

    visit("", is_hidden=False)
    return found


def partly_hidden(git: Git, now: Snapshot) -> list[str]:
    """List the files of which a clean filter may hide a part from git, as a notebook's outputs."""
    query = ("config", "-z", "--name-only", "--get-regexp", r"^filter\..+\.(clean|process)$")
    names = {
        key.partition(".")[2].rpartition(".")[0] for key in decode_list(git.run(*query, ok=(0, 1)))
    }
    names.discard(lfs.FILTER)
    filters = filters_of(git, paths_in(git, now.tree)) if names else {}
    return [path for path, name in filters.items() if name in names]


def supplied_file(store: str, worktree: str) -> str:
    return os.path.join(store, "supplied", os.path.basename(worktree))


def note_supplied(git: Git, now: Snapshot) -> None:
    """Record the present files as supplied, except those that `note_others` found."""
    others, found = set(_supplied(git).others), survey(git, now)
    marks = {path: mark for path, mark in found.files.items() if path not in others}
    built = [path for path in found.built if path not in others]
    _write(git, Supplied(marks, empty=found.empty, built=built))


def note_others(git: Git, now: Snapshot) -> None:
    """Record which files are the worker's, before a set-up runs."""
    found, supplied = survey(git, now), _supplied(git)
    others = [*_not_supplied(git, found), *set(found.built).difference(supplied.built)]
    _write(git, supplied._replace(others=others))


def only_copies(git: Git, found: Survey, project_root: str) -> list[str]:
    """Return the files that were not supplied, and that differ from the project's own."""
    filecmp.clear_cache()
    return [
        path
        for path in _not_supplied(git, found)
        if not _is_same(os.path.join(git.root, path), os.path.join(project_root, path))
    ]


def missing_from_a_checkout(git: Git, now: Snapshot) -> list[str]:
    """Return the ignored files, the build output and the empty folders that were not supplied."""
    found, supplied, ignored = _walk(git, now), _supplied(git), set(now.ignored)
    files = (path for path in found.files.keys() - supplied.marks.keys() if is_under(path, ignored))
    needed = {*supplied.built, *parents_of([*now.skipped, f"{git.prefix}/*"])}
    return sorted({*files, *(set(found.built) - needed), *(set(found.empty) - {*supplied.empty})})


def supplied_folders(git: Git) -> Collection[str]:
    """Return the folders that were empty when they were supplied."""
    return _supplied(git).empty


def _not_supplied(git: Git, found: Survey) -> list[str]:
    marks = _supplied(git).marks
    return sorted(path for path, mark in found.files.items() if marks.get(path) != mark)


def _is_same(file: str, users: str) -> bool:
    with suppress(OSError):
        if os.path.realpath(users) != file:
            return os.path.samefile(file, users) or filecmp.cmp(file, users, shallow=False)
    return False


def _supplied(git: Git) -> Supplied:
    try:
        return Supplied(*read(supplied_file(git.store, git.root)))
    except FileNotFoundError:  # the worktree is new, or an earlier release made it
        return Supplied({})


def _write(git: Git, supplied: Supplied) -> None:
    write_whole(supplied_file(git.store, git.root), json.dumps(supplied).encode())
