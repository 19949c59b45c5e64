"""Create, inspect and remove worktrees. `project` is always the project's own site."""

import os
import shutil
import stat
import time
from collections.abc import Iterable

from bridge.git import lfs, worktree_links
from bridge.git.changes import compare, paths_in, write_patch
from bridge.git.command import Git, filters_of
from bridge.git.errors import GitError, TooLarge, Unmerged, printable
from bridge.git.journal import exclusive
from bridge.git.locate import Site, has_file, is_folder, is_under
from bridge.git.open_worktree import Opened, open_worktree
from bridge.git.snapshot_store import (
    Snapshot,
    scratch,
)
from bridge.git.snapshots import store_snapshot, take
from bridge.git.stage_files import Source, write_files
from bridge.git.unmerged_work import find_work
from bridge.git.user_files import UserFiles
from bridge.git.worktree_links import Record
from bridge.util.atomic_write import write_whole

_CLAUDE_FILES = {"CLAUDE.md", "CLAUDE.local.md", ".claude", ".mcp.json"}


def create(project: Site, path: str, source: str | None = None) -> list[str]:
    """Create a worktree with the files of the project, or of the worktree at `source`.

    Return the paths that it lacks: large untracked files, unreadable files and nested repositories.
    """
    git, path = Git(project), os.path.realpath(path)
    git.check_version()
    if os.path.lexists(path):
        raise GitError(f"{path} already exists")
    if source is None:
        started_ns = time.time_ns()
        origin, seen = git, take(git)
        base = store_snapshot(git, Snapshot(seen.tree, seen.head))
        record = Record("", git.prefix, base, [], seen.head or "", git.branch(), started_ns, base)
    else:
        with exclusive(git.store, git.deadline):
            parent = open_worktree(git, source)
        # What the source has not merged is unmerged in the fork too.
        origin, seen, record = parent.git, parent.take(), parent.record
    write_whole(os.path.join(os.path.dirname(path), ".gitignore"), b"*\n", 0o666, durable=False)
    with scratch(git.store) as folder:
        files = os.path.join(folder, "files")
        _copy_files(origin, seen, files)
        _copy_claude_files(origin.root, seen.ignored, files)
        os.makedirs(os.path.join(files, git.prefix), exist_ok=True)
        entry = worktree_links.register(git, path, seen.head)
        with exclusive(git.store, git.deadline):
            record = record._replace(entry=entry, prefix=git.prefix, before_setup=None)
            worktree_links.write_record(worktree_links.record_path(git.store, path), record)
            os.rename(files, path)
            made = open_worktree(git, path).git
    # Without this, each snapshot would read every file, until the worker runs `git status`.
    made.run_plain("update-index", "-q", "--refresh", ok=(0, 1))
    return sorted(map(printable, seen.skipped))


def _copy_files(origin: Git, seen: Snapshot, target: str) -> None:
    """Copy the files' exact bytes. A checkout could change line endings or drop filtered parts."""
    sources: dict[str, Source] = {
        path: seen.raw.get(path) or os.path.join(origin.root, path)
        for path in paths_in(origin, seen.tree)
        if path in seen.raw or (path not in seen.skipped and has_file(origin.root, path))
        if not is_under(path, origin.own)
    }
    checked_out = write_files(origin, seen.tree, None, sources, target)
    lfs.replace_pointers(origin, target, lfs.files_in_lfs(origin, checked_out))
    for folder, mode in seen.private_folders.items():
        if is_folder(os.path.join(target, folder)):
            os.chmod(os.path.join(target, folder), mode | stat.S_IRWXU)


def _copy_claude_files(root: str, ignored: Iterable[str], target: str) -> None:
    def own_worktrees(folder: str, names: list[str]) -> list[str]:
        return ["worktrees"] if os.path.basename(folder) == ".claude" else []

    for path in ignored:
        if _CLAUDE_FILES.isdisjoint(path.split("/")) or ".claude/worktrees/" in f"{path}/":
            continue
        old, new = os.path.join(root, path), os.path.join(target, path)
        os.makedirs(os.path.dirname(new), exist_ok=True)
        if is_folder(old):
            shutil.copytree(old, new, symlinks=True, ignore=own_worktrees, dirs_exist_ok=True)
        else:
            shutil.copy2(old, new, follow_symlinks=False)


def site_of(project: Site, path: str) -> Site:
    """Return the site in which the worker runs. A moved or copied worktree is repaired first."""
    git = Git(project)
    with exclusive(git.store, git.deadline):
        return open_worktree(git, path).git.site


def unmerged(project: Site, path: str) -> tuple[str, str]:
    """Return two snapshots whose difference is the worktree's unmerged work."""
    git = Git(project)
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
    return worktree.record.base, store_snapshot(worktree.git, find_work(worktree).work)


def check_merged(project: Site, path: str) -> None:
    """Raise the error that `remove` would raise, without removing anything."""
    git = Git(project)
    with exclusive(git.store, git.deadline):
        if os.path.lexists(path):
            _keep_unmerged(open_worktree(git, path), force=False)


def remove(project: Site, path: str, force: bool = False) -> str | None:
    """Delete a worktree. Unmerged work needs `force`, and is saved in the returned folder."""
    git, path = Git(project), os.path.realpath(path)
    record_file = worktree_links.record_path(git.store, path)
    saved = None
    with scratch(git.store) as trash, exclusive(git.store, git.deadline):
        if os.path.lexists(path):
            saved = _keep_unmerged(open_worktree(git, path), force)
            os.rename(path, os.path.join(trash, "worktree"))
        if os.path.exists(record_file):
            entry = worktree_links.entry_folder(git, worktree_links.read_record(git.store, path))
            if not worktree_links.belongs_elsewhere(entry, path):
                shutil.rmtree(entry, ignore_errors=True)
            os.unlink(record_file)
    return saved


def _keep_unmerged(worktree: Opened, force: bool) -> str | None:
    """Save the unmerged work as a patch, and as files where a patch can't hold it."""
    git = worktree.git
    files = UserFiles(git.store, os.path.basename(git.root), area="unmerged")
    try:
        work = find_work(worktree).work
    except TooLarge:
        if not force:
            raise
        whole = set(os.listdir(git.root)) - {".git"}
    else:
        edits, skipped, _ = compare(git, worktree.base, work)
        if not edits and not skipped:
            return None
        if not force:
            raise Unmerged([*edits, *skipped])
        write_patch(git, worktree.base, work, os.path.join(files.place, "unmerged.patch"))
        present = [path for path, edit in edits.items() if edit.exists]
        whole = {*work.skipped, *filters_of(git, present)}
    for path in whole:
        if os.path.lexists(os.path.join(git.root, path)):
            files.remove(os.path.join(git.root, path), saved_as=path)
    if saved := files.commit():
        saved.tell()
    return files.place
