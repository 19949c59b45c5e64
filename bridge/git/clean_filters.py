"""Protect content that a clean filter hides from git, which a fresh checkout would strip."""

import os
import shutil
import stat
from collections.abc import Collection, Mapping

from bridge.git.changes import Edit, tree_edits, updated
from bridge.git.command import Git, filters_of
from bridge.git.errors import GitError
from bridge.git.snapshot_store import Raw, Snapshot, scratch
from bridge.git.snapshots import keep_raw, recordable
from bridge.git.stage_files import is_attributes_file, with_executable_bit


def unfiltered(git: Git, paths: Collection[str]) -> set[str]:
    """Return the paths that have no clean filter."""
    return set(paths) - filters_of(git, paths).keys()


def still_as_before(git: Git, before: Snapshot, edits: Mapping[str, Edit]) -> dict[str, Raw]:
    """Find the clean files of which only the mode or the attributes changed.

    Return each file's present bytes with its earlier mode, so that an undo keeps hidden content.
    """
    has_new_attributes = any(map(is_attributes_file, edits))
    modes, were_clean = {}, edits.keys() - before.raw.keys()
    if not has_new_attributes:
        were_clean -= unfiltered(git, were_clean)
    for path in recordable(git.root, were_clean):
        edit, mode = edits[path], os.lstat(os.path.join(git.root, path)).st_mode
        old_mode = int(edit.old_mode, 8)
        if is_attributes_file(path) or not (stat.S_ISREG(old_mode) and stat.S_ISREG(mode)):
            continue
        if edit.old_mode != edit.new_mode:
            modes[path] = with_executable_bit(mode, of=old_mode)
        elif has_new_attributes:
            modes[path] = mode
    if not modes:
        return {}
    try:
        differing = tree_edits(git, before.tree, _read_into(git, before.tree, modes))
    except GitError:  # a filter's command is given by a path in the project
        return {}
    return keep_raw(git, {path: mode for path, mode in modes.items() if path not in differing})


def _read_into(git: Git, tree: str, modes: Mapping[str, int]) -> str:
    """Return the tree with the files' present content.

    Git reads copies of the files, because it uses the tree's attributes only in a folder that has
    no `.gitattributes`.
    """
    with scratch(git.store) as folder:
        for path, mode in modes.items():
            copy = os.path.join(folder, path)
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            shutil.copyfile(os.path.join(git.root, path), copy)
            os.chmod(copy, stat.S_IMODE(mode))
        return updated(git, tree, ("--stdin",), modes, GIT_WORK_TREE=folder)
