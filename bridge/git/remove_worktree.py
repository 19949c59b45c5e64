"""Remove a worktree, wholly or not at all, and save all that only it holds."""

import os
import re
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from glob import escape, glob
from typing import NamedTuple

from bridge.git import journal, left_commits, lfs, worktree_links
from bridge.git.changes import compare, write_patch
from bridge.git.command import Git, filters_of
from bridge.git.errors import GitError, Gone, Unmerged, printable
from bridge.git.inner_repositories import inner_git
from bridge.git.left_commits import Commits
from bridge.git.locate import Site, common_folder, follow, is_folder, is_under, parents_of
from bridge.git.open_worktree import Opened, open_worktree
from bridge.git.snapshot_store import Snapshot, entries, remove_tree, scratch
from bridge.git.unmerged_work import find_work
from bridge.git.unrecorded_files import (
    note_supplied,
    only_copies,
    partly_hidden,
    supplied_file,
    survey,
)
from bridge.git.untold import note_untold
from bridge.git.user_files import Saved, UserFiles


class Holdings(NamedTuple):
    """What would be lost with a worktree."""

    unmerged: list[str]
    """The names of all that only `force` may remove."""
    work: Snapshot | None
    """The worktree's work, if a patch can hold any of it."""
    files: set[str]
    """The files and folders to save as they are."""
    commits: dict[str, Commits]
    """The commits to save, by the name of their patch."""


def check_merged(project: Site, path: str) -> None:
    """Raise the error that `remove` would raise, without removing anything."""
    git = Git(project)
    with journal.exclusive(git.store, git.deadline):
        if not os.path.lexists(path):
            return
        worktree = open_worktree(git, path)
    _holdings(worktree, force=False)


def save_unrecorded(project: Site, path: str) -> Saved | None:
    """Save now what `remove` would save of a merged worktree, so that it has nothing to save."""
    git = Git(project)
    with journal.exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
        holdings = _holdings(worktree, force=False)
        tracked = holdings.files.intersection(partly_hidden(worktree.git, worktree.base))
        saved = _save(worktree, holdings)
        if saved and tracked:  # without them, the worktree would seem to have deleted them
            for one in tracked:
                shutil.copy2(f"{saved.folder}/files/{one}", f"{path}/{one}", follow_symlinks=False)
            note_supplied(worktree.git, worktree.take())
        if holdings.commits:
            worktree.git.run_plain("reflog", "expire", "--expire=all", "HEAD")
        return saved


def remove(
    project: Site, path: str, force: bool = False, record: Callable[[], None] = lambda: None
) -> Saved | None:
    """Delete a worktree, and return what was saved. Unmerged work needs `force`.

    `record` is called once the worktree has left its place. If it raises, the worktree comes back.
    """
    git, path = Git(project), os.path.realpath(path)
    saved = None
    with scratch(git.store) as trash, journal.exclusive(git.store, git.deadline):
        if os.path.lexists(path):
            worktree = open_worktree(git, path)
            saved = _save(worktree, _holdings(worktree, force), trash, record)
        else:
            record()
        with suppress(GitError, OSError):  # the worktree has gone, and `gc` finishes this
            _unregister(git, path)
    return saved


def remove_unused(project: Site, path: str) -> None:
    """Delete a worktree in which nobody has worked. Whatever it holds, its origin had too."""
    git, path = Git(project), os.path.realpath(path)
    with scratch(git.store) as trash, journal.exclusive(git.store, git.deadline):
        if os.path.lexists(path):
            os.rename(path, os.path.join(trash, "worktree"))
        with suppress(Gone):
            _unregister(git, path)


def remove_unfinished(project: Site, folder: str, is_abandoned: Callable[[str], bool]) -> None:
    """Delete what killed commands have left of the worktrees whose names `is_abandoned` accepts."""
    git = Git(project)
    for name in filter(is_abandoned, {*entries(folder), *entries(f"{git.store}/worktrees")}):
        with suppress(GitError, OSError):  # it holds work after all, and `gc` lists it
            remove(project, os.path.join(folder, name))
    # Until a worktree is in its place, git's entry for it points into our scratch folder.
    for entry in glob(f"{escape(common_folder(git.root))}/worktrees/phanes-*"):
        place = follow(os.path.join(entry, "gitdir")) or ""
        name = os.path.basename(entry).removeprefix("phanes-")
        if is_abandoned(name) and place.startswith(f"{git.store}/scratch/"):
            remove_tree(entry)


def _holdings(worktree: Opened, force: bool) -> Holdings:
    git = worktree.git
    try:
        now, work, *_ = find_work(worktree)
    except GitError:  # no snapshot can be taken, as when the files are too large
        if not force:
            raise
        everything = set(os.listdir(git.root)) - {".git"}
        return Holdings(sorted(everything), None, everything, _commits(worktree, worktree.base, []))
    edits, skipped, _ = compare(git, worktree.base, work)
    found = survey(git, now._replace(skipped=work.skipped))
    unrecorded = only_copies(git, found, worktree.project_root)
    # An ignored repository that is new, such as a subagent's worktree, may hold work of its own.
    nested = {match[1] for path in unrecorded if (match := re.match(r"(.+?)/\.git(/HEAD)?$", path))}
    commits = _commits(worktree, now, found.repositories)
    unmerged = [*edits, *skipped, *found.unreadable, *nested]
    unmerged += [
        name.removesuffix(".patch").replace("-", " ", 3)
        for name, one in commits.items()
        if not one.was_dropped
    ]
    if unmerged and not force:
        raise Unmerged(unmerged)
    filtered = filters_of(git, [path for path, edit in edits.items() if edit.exists])
    files = {*work.skipped, *filtered, *found.unreadable, *nested, *unrecorded}
    return Holdings(unmerged, work if edits or skipped else None, files, commits)


def _commits(worktree: Opened, now: Snapshot, repositories: list[str]) -> dict[str, Commits]:
    own = left_commits.left_by_head(worktree, now.tree)
    found = {f"commit-{commits.name}.patch": commits for commits in own}
    for path in repositories:
        with suppress(GitError):  # a broken repository shows as changed, and is saved whole
            if (commits := left_commits.made_in(inner_git(worktree.git, path))).hashes:
                found[f"commit-{commits.name}-of-{os.path.basename(path)}.patch"] = commits
    return found


def _save(
    worktree: Opened,
    holdings: Holdings,
    trash: str | None = None,
    record: Callable[[], None] = lambda: None,
) -> Saved | None:
    """Save the holdings. With `trash`, the rest of the worktree goes there in the same step."""
    git = worktree.git
    files = UserFiles(
        git.store, os.path.basename(git.root), "unmerged" if holdings.unmerged else "saved"
    )
    for path in sorted(holdings.files):
        full = os.path.join(git.root, path)
        if os.path.lexists(full) and not is_under(os.path.dirname(path), holdings.files):
            _allow_moving(git.root, path)
            files.remove(full, saved_as=path)
    if trash:
        files.discard(git.root, trash)
    patches = [*holdings.commits, *(["unmerged.patch"] if holdings.work else [])]
    in_lfs = os.path.join(files.place, "lfs")
    try:
        if holdings.work:
            write_patch(git, worktree.base, holdings.work, f"{files.place}/unmerged.patch")
        for name, commits in holdings.commits.items():
            commits.write_patches(patch := os.path.join(files.place, name))
            lfs.copy_objects(commits.git, patch, in_lfs)
        moved = files.commit(record)
    except Exception:
        for patch in glob(f"{escape(files.place)}/*.patch"):  # the worktree stays, with that work
            os.unlink(patch)
        remove_tree(in_lfs)
        raise
    if not (moved or patches):
        return None
    paths = [
        *map(printable, patches),
        *(["lfs"] if is_folder(in_lfs) else []),
        *(f"files/{path}" for path in (moved.paths if moved else ())),
    ]
    return Saved(files.place, paths, moved.note if moved else note_untold(git.store, files.place))


def _allow_moving(root: str, path: str) -> None:
    """A rename needs write permission on the old parent, and on a folder that it moves."""
    for folder in (*parents_of([path]), path):
        full = os.path.join(root, folder)
        if is_folder(full) and not os.access(full, os.R_OK | os.W_OK | os.X_OK):
            os.chmod(full, stat.S_IMODE(os.stat(full).st_mode) | stat.S_IRWXU)


def _unregister(git: Git, path: str) -> None:
    """Delete what is left of a worktree: git's entry, its first commit's branch, our records."""
    record = worktree_links.read_record(git.store, path)
    entry = worktree_links.entry_folder(git, record)
    if not worktree_links.belongs_elsewhere(entry, path):
        remove_tree(entry)
        if not record.start:
            _delete_first_branch(git, record)
    with suppress(FileNotFoundError):
        os.unlink(supplied_file(git.store, path))
    os.unlink(worktree_links.record_path(git.store, path))


def _delete_first_branch(git: Git, record: worktree_links.Record) -> None:
    pattern = worktree_links.first_branch_pattern(record)
    query = ("for-each-ref", "--format=%(refname) %(worktreepath)", pattern)
    for line in os.fsdecode(git.run_plain(*query)).splitlines():
        branch, _, checked_out_in = line.partition(" ")
        if not checked_out_in:
            git.run_plain("update-ref", "-d", branch)
