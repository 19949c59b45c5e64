"""Copy what a new worktree starts with: the caller's files, submodules and some ignored files."""

import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from bridge.git import lfs
from bridge.git.caches import is_cache
from bridge.git.changes import paths_in
from bridge.git.command import Git, decode_list
from bridge.git.errors import GitError
from bridge.git.inner_repositories import (
    clone_without_files,
    inner_git,
    is_repository,
    submodules_in,
)
from bridge.git.locate import has_file, is_folder, is_under, parents_of
from bridge.git.snapshot_store import Snapshot, scratch
from bridge.git.snapshots import take
from bridge.git.stage_files import Source, write_files
from bridge.util.text import decode

_CLAUDE_FILES = {"CLAUDE.md", "CLAUDE.local.md", ".claude", ".mcp.json"}


def copy_working_tree(
    origin: Git, seen: Snapshot, target: str, within: str = "", is_past: bool = False
) -> list[str]:
    """Copy a working tree, and return the paths of the inner repositories that came with it.

    `within` is the working tree's own path, if it is an inner one. With `is_past`, the files on
    disk may no longer be those of the snapshot, so they are not read.
    """
    _copy_files(origin, seen, target, is_past)
    copy_ignored_support(origin, seen, target, within)
    nested = filter(is_for_claude, seen.skipped)
    inner = {*submodules_in(origin, seen.tree), *nested}
    copied = sorted(path for path in inner if is_repository(origin, path))
    for path in copied:
        copy_repository(origin, path, os.path.join(target, path), within)
    return copied


def copy_repository(origin: Git, path: str, folder: str, within: str = "") -> None:
    """Copy an inner repository, with its uncommitted changes."""
    source = inner_git(origin, path)
    inside = take(source)
    clone_without_files(source, inside, folder)
    copy_working_tree(source, inside, folder, os.path.join(within, path))
    source.run_plain("-C", folder, "update-index", "-q", "--refresh", ok=(0, 1))


def copy_ignored_support(origin: Git, seen: Snapshot, target: str, within: str = "") -> None:
    """Copy the ignored files that Claude Code and git need."""
    for_claude = [path for path in seen.ignored if is_for_claude(os.path.join(within, path))]
    rules = [
        path
        for path in seen.ignored
        if os.path.basename(path) == ".gitignore"
        if is_folder(os.path.join(target, os.path.dirname(path)))  # not that of a `.venv`
    ]
    copy_paths(origin.root, [*for_claude, *rules, *_ignored_hooks(origin, seen)], target)


def is_for_claude(path: str) -> bool:
    return not (_CLAUDE_FILES.isdisjoint(path.split("/")) or ".claude/worktrees/" in f"{path}/")


def _copy_files(origin: Git, seen: Snapshot, target: str, is_past: bool) -> None:
    """Copy the files' exact bytes. A checkout could change line endings or drop filtered parts."""

    def is_on_disk(path: str) -> bool:
        return not is_past and path not in seen.skipped and has_file(origin.root, path)

    sources: dict[str, Source] = {
        path: seen.raw.get(path) or os.path.join(origin.root, path)
        for path in paths_in(origin, seen.tree)
        if path in seen.raw or is_on_disk(path)
        if not is_under(path, origin.own)
    }
    checked_out = write_files(origin, seen.tree, None, sources, target)
    lfs.replace_pointers(origin, target, lfs.files_in_lfs(origin, checked_out))
    for folder, mode in seen.private_folders.items():
        if is_folder(os.path.join(target, folder)):
            os.chmod(os.path.join(target, folder), mode | stat.S_IRWXU)


def copy_paths(root: str, paths: Iterable[str], target: str) -> None:
    """Copy files and folders that git ignores, with their permissions."""

    def own_worktrees(folder: str, names: list[str]) -> list[str]:
        return ["worktrees"] if os.path.basename(folder) == ".claude" else []

    for path in paths:
        for folder in sorted(parents_of([path])):
            mode = stat.S_IMODE(os.stat(os.path.join(root, folder)).st_mode)
            os.makedirs(os.path.join(target, folder), mode | stat.S_IRWXU, exist_ok=True)
        old, new = os.path.join(root, path), os.path.join(target, path)
        if os.path.lexists(new):
            continue
        if is_folder(old):
            shutil.copytree(old, new, symlinks=True, ignore=own_worktrees)
        elif os.path.islink(old) and not Path(os.path.realpath(old)).is_relative_to(root):
            os.symlink(os.path.realpath(old), new)  # a relative link would lead elsewhere
        else:
            shutil.copy2(old, new, follow_symlinks=False)


def _ignored_hooks(origin: Git, seen: Snapshot) -> list[str]:
    """Return the ignored paths that a relative `core.hooksPath` needs, as husky's does."""
    if not seen.ignored:
        return []
    *users, _ours = decode_list(origin.run("config", "-z", "--get-all", "core.hooksPath"))
    folder = os.path.normpath(users[-1]) if users else "."
    if folder == "." or not os.path.isdir(os.path.join(origin.root, folder)):
        return []
    around = [folder if is_cache(one) else one for one in seen.ignored if is_under(folder, {one})]
    return around or [path for path in seen.ignored if is_under(path, {folder})]


def included_files(project: Git, origin: Git, seen: Snapshot) -> list[str]:
    """Return the ignored regular files that the project's `.worktreeinclude` matches."""
    listing = Path(project.root, ".worktreeinclude")
    if not listing.is_file():
        return []
    try:
        patterns = decode(listing.read_bytes())
    except ValueError as error:
        raise GitError(f"{listing} {error}") from None
    with scratch(origin.store) as folder:
        Path(folder, "patterns").write_bytes(patterns.encode())
        args = ("ls-files", "-z", "--others", "--ignored", f"--exclude-from={folder}/patterns")
        matching = decode_list(origin.run(*args))
    # The pattern `.env` doesn't mean those in `node_modules`.
    ignored = {
        path
        for path in seen.ignored
        if not is_cache(path) or Path(path).name in patterns or has_file(origin.root, path)
    }
    return [
        path
        for path in matching
        if is_under(path, ignored) and not is_under(path, origin.own)
        if stat.S_ISREG(os.lstat(os.path.join(origin.root, path)).st_mode)
    ]
