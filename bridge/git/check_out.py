"""Fill a new worktree with the files of a commit, whatever the user's working tree has now."""

import os
import shutil

from bridge.git import lfs
from bridge.git.changes import paths_in
from bridge.git.command import Git, decode_list
from bridge.git.inner_repositories import clone_without_files, inner_git, is_repository
from bridge.git.locate import is_folder, is_under
from bridge.git.snapshot_store import Snapshot
from bridge.git.stage_files import write_files
from bridge.git.worktree_contents import copy_ignored_support, copy_paths, is_for_claude

_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")


def as_snapshot(git: Git, commit: str) -> Snapshot:
    """Describe a commit's files, together with the paths that the working tree ignores now."""
    ignored = decode_list(git.run(*_UNTRACKED, "--ignored", "--directory"))
    paths = [path.rstrip("/") for path in ignored]
    tree = git.line("rev-parse", git.tree_of(commit))
    return Snapshot(tree, commit, ignored=[path for path in paths if not is_under(path, git.own)])


def check_out(origin: Git, seen: Snapshot, target: str) -> list[str]:
    """Write the commit's files and the user's Claude Code files. Return the submodules."""
    submodules = _write_commit(origin, seen, target)
    copy_ignored_support(origin, seen, target)
    _copy_claude_files(origin, target)
    return submodules


def _write_commit(origin: Git, seen: Snapshot, target: str) -> list[str]:
    written = write_files(origin, seen.tree, set(paths_in(origin, seen.tree)), {}, target)
    lfs.replace_pointers(origin, target, lfs.files_in_lfs(origin, written))
    folders = (path for path in written if is_folder(os.path.join(target, path)))
    submodules = [path for path in folders if is_repository(origin, path)]
    for path in submodules:
        check_out_submodule(origin, seen.tree, path, os.path.join(target, path))
    return submodules


def check_out_submodule(origin: Git, tree: str, path: str, folder: str) -> None:
    """Clone the user's copy of a submodule, at the commit that the tree names."""
    source, commit = inner_git(origin, path), origin.line("rev-parse", f"{tree}:{path}")
    inside = Snapshot(source.tree_of(commit), commit)
    clone_without_files(source, inside, folder)
    _write_commit(source, inside, folder)
    source.run_plain("-C", folder, "update-index", "-q", "--refresh", ok=(0, 1))


def _copy_claude_files(origin: Git, target: str) -> None:
    """A worker must have the user's present agents, hooks and deny rules, committed or not."""
    tops = {os.path.normpath(os.path.join(folder, ".claude")) for folder in (".", origin.prefix)}
    present = [top for top in tops if os.path.lexists(os.path.join(origin.root, top))]
    if not present:
        return
    listed = decode_list(origin.run(*_UNTRACKED, "--cached", "--", *present))
    paths = [path.rstrip("/") for path in listed if is_for_claude(path)]
    copy_paths(origin.root, [p for p in paths if os.path.lexists(f"{origin.root}/{p}")], target)
    for top in present:
        users, ours = (os.path.join(root, top, "settings.json") for root in (origin.root, target))
        # Through a link, the copy could overwrite a file outside the worktree.
        if os.path.isfile(users) and os.path.isfile(ours) and os.path.realpath(ours) == ours:
            shutil.copyfile(users, ours)
