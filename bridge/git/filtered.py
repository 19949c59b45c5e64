"""Files that hold more than git records, which writing them anew would strip."""

import os
import shutil
import stat
from collections.abc import Mapping

from bridge.git.changes import Edit, tree_edits, updated
from bridge.git.checkout import is_attributes_file, with_executable_bit
from bridge.git.command import Git
from bridge.git.snapshots import keep_raw, recordable
from bridge.git.store import Raw, Snapshot, scratch


def still_as_before(git: Git, before: Snapshot, edits: Mapping[str, Edit]) -> dict[str, Raw]:
    """Clean files that git lists only for a new mode or new attributes, with the earlier mode."""
    has_new_attributes = any(map(is_attributes_file, edits))
    modes = {}
    for path in recordable(git.root, edits.keys() - before.raw.keys()):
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
    differing = tree_edits(git, before.tree, _read_into(git, before.tree, modes))
    return keep_raw(git, {path: mode for path, mode in modes.items() if path not in differing})


def _read_into(git: Git, tree: str, modes: Mapping[str, int]) -> str:
    """Git reads copies, since it uses the tree's attributes only where a folder has none."""
    with scratch(git.store) as folder:
        for path, mode in modes.items():
            copy = os.path.join(folder, path)
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            shutil.copyfile(os.path.join(git.root, path), copy)
            os.chmod(copy, stat.S_IMODE(mode))
        return updated(git, tree, "--stdin", modes, GIT_WORK_TREE=folder)
