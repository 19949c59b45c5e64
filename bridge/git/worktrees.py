"""Create, inspect and remove worktrees. `project` is always the project's own site."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from bridge.git import worktree_links
from bridge.git.changes import PATCH, compare, render
from bridge.git.command import SUBMODULE, Git, decode_list
from bridge.git.errors import GitError, TooLarge, Unmerged, printable
from bridge.git.journal import exclusive
from bridge.git.locate import Site, is_folder, is_under
from bridge.git.snapshot_store import (
    Snapshot,
    entries,
    load,
    new_place,
    save,
    save_tree,
    scratch,
)
from bridge.git.snapshots import take
from bridge.git.stage_files import inherit_permissions, write_files
from bridge.git.worktree_links import Record
from bridge.util.atomic_write import write_whole

_CLAUDE_FILES = {"CLAUDE.md", "CLAUDE.local.md", ".claude", ".mcp.json"}


class Opened(NamedTuple):
    """A worktree that is linked to its repository, with its record and its base snapshot."""

    git: Git
    record: Record
    base: Snapshot

    def take(self) -> Snapshot:
        """Snapshot the worktree, counting every file of the base as tracked.

        That holds whatever the worker has staged, committed or ignored. An ignored file that the
        worker added with `git add --force` counts too.
        """
        forced = self.git.run("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        work = [path for path in decode_list(forced) if not is_under(path, self.git.own)]
        now = take(self.git, self.base.tree, also=work)
        # Git never looks into the folder of a submodule that is not checked out.
        for line in decode_list(self.git.run("ls-tree", "-r", "-d", "-z", now.tree)):
            path = line.partition("\t")[2]
            if line.startswith(SUBMODULE):
                names = entries(os.path.join(self.git.root, path))
                if names and ".git" not in names:
                    now.skipped[path] = "filled"
        return now


def create(project: Site, path: str, source: str | None = None) -> list[str]:
    """Create a worktree with the files of the project, or of the worktree at `source`.

    Return the paths that it lacks: large untracked files, unreadable files and nested repositories.
    """
    git, path = Git(project), os.path.realpath(path)
    git.check_version()
    if os.path.lexists(path):
        raise GitError(f"{path} already exists")
    if source is None:
        origin, seen = git, take(git)
        base, markers = save_tree(git, seen.tree), []
    else:
        with exclusive(git.store, git.deadline):
            parent = open_worktree(git, source)
        # What the source has not merged is unmerged in the fork too.
        origin, seen = parent.git, parent.take()
        base, markers = parent.record.base, parent.record.markers
    write_whole(os.path.join(os.path.dirname(path), ".gitignore"), b"*\n", 0o666, durable=False)
    with scratch(git.store) as folder:
        files = os.path.join(folder, "files")
        for file in write_files(origin, seen.tree, None, seen.raw, files):
            with suppress(FileNotFoundError, NotADirectoryError):  # as in a sparse checkout
                inherit_permissions(origin.root, files, file)
        _copy_claude_files(origin.root, seen.ignored, files)
        os.makedirs(os.path.join(files, git.prefix), exist_ok=True)
        entry = worktree_links.register(git, path, seen.head)
        with exclusive(git.store, git.deadline):
            record = Record(entry, git.prefix, base, markers)
            worktree_links.write_record(worktree_links.record_path(git.store, path), record)
            os.rename(files, path)
            made = open_worktree(git, path).git
    # Without this, each snapshot would read every file, until the worker runs `git status`.
    made.run_plain("update-index", "-q", "--refresh", ok=(0, 1))
    return sorted(map(printable, seen.skipped))


def _copy_claude_files(root: str, ignored: list[str], target: str) -> None:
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


def open_worktree(git: Git, path: str) -> Opened:
    """Open a worktree. The caller must hold the lock, because a merge replaces the record."""
    path = os.path.realpath(path)
    record = worktree_links.attach(git, path)
    cwd = os.path.normpath(os.path.join(path, record.prefix))
    own = tuple(os.path.relpath(mine, git.prefix) for mine in git.own)
    inside = Git(git.site._replace(folder=cwd, own=own), git.deadline)
    if inside.root != path:
        raise GitError(f"{cwd} is no longer a folder of its worktree")
    return Opened(inside, record, load(git.store, record.base))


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
    return worktree.record.base, save(git, worktree.take())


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
    git = worktree.git
    saved = new_place(git.store, "unmerged", os.path.basename(git.root))
    try:
        now = worktree.take()
    except TooLarge:
        if not force:
            raise
        _move_files(git.root, set(os.listdir(git.root)) - {".git"}, saved)
        return saved
    edits, skipped, _ = compare(git, worktree.base, now)
    if not edits and not skipped:
        return None
    if not force:
        raise Unmerged([*edits, *skipped])
    patch = render(git, worktree.base, now, *PATCH)
    write_whole(os.path.join(saved, "unmerged.patch"), patch)
    _move_files(git.root, now.skipped, saved)
    return saved


def _move_files(root: str, paths: Iterable[str], saved: str) -> None:
    """Move the work that a patch can't hold into the saved folder."""
    for path in paths:
        kept = os.path.join(saved, "files", path)
        os.makedirs(os.path.dirname(kept), exist_ok=True)
        os.rename(os.path.join(root, path), kept)
