"""Create and inspect worktrees. `project` is always the project's own site."""

import os
import time

from bridge.git import worktree_links
from bridge.git.check_out import as_snapshot, check_out
from bridge.git.command import Git, decode_list, encode_list
from bridge.git.errors import GitError, printable
from bridge.git.inner_repositories import fingerprint
from bridge.git.journal import exclusive
from bridge.git.locate import Site, has_file
from bridge.git.open_worktree import Opened, open_for_its_turn, open_worktree
from bridge.git.snapshot_store import Snapshot, load, save, scratch
from bridge.git.snapshots import store_snapshot, take
from bridge.git.unmerged_work import find_work
from bridge.git.unrecorded_files import note_supplied, only_copies, survey
from bridge.git.worktree_contents import copy_paths, copy_working_tree, included_files
from bridge.git.worktree_links import Record
from bridge.util.atomic_write import write_whole


def create(
    project: Site,
    path: str,
    source: str | None = None,
    commit: str | None = None,
    as_of: str | None = None,
) -> list[str]:
    """Create a worktree with the files of `commit`, of the worktree at `source`, or of the project.

    `as_of` is a snapshot of `source` that stands for its present files. Return the paths that the
    worktree lacks: large untracked files, unreadable files and nested repositories.
    """
    git, path, started_ns = Git(project), os.path.realpath(path), time.time_ns()
    if os.path.lexists(path):
        raise GitError(f"{path} already exists")
    if commit:
        origin, seen = git, as_snapshot(git, commit)
        base = save(git, Snapshot(seen.tree, commit))
        record = Record("", git.prefix, base, [], commit, None, started_ns, base)
    elif source is None:
        git.check_version()  # now, and not only when the work is to be merged
        origin, seen = git, take(git)
        base = store_snapshot(git, Snapshot(seen.tree, seen.head))
        record = Record("", git.prefix, base, [], seen.head or "", git.branch(), started_ns, base)
    else:
        with exclusive(git.store, git.deadline):
            parent = open_worktree(git, source)
        # What the source has not merged is unmerged in the fork too.
        origin, record = parent.git, parent.record
        seen = load(git.store, as_of) if as_of else parent.take()
    inherited = [one for one in record.included if has_file(origin.root, one)]
    included = sorted({*inherited, *included_files(git, origin, seen)})
    write_whole(os.path.join(os.path.dirname(path), ".gitignore"), b"*\n", 0o666, durable=False)
    with scratch(git.store) as folder:
        files = os.path.join(folder, "files")
        if commit:
            repositories = check_out(origin, seen, files)
        else:
            repositories = copy_working_tree(origin, seen, files, is_past=bool(as_of))
        copy_paths(origin.root, included, files)
        os.makedirs(os.path.join(files, git.prefix), exist_ok=True)
        _check_settings_arrived(origin, files)
        marks = {one: fingerprint(git, os.path.join(files, one)) for one in repositories}
        record = record._replace(
            entry=worktree_links.register(git, path, seen.head),
            prefix=git.prefix,
            before_setup=None,
            included=included,
            repositories={**marks, **record.repositories},
            made_from=seen.tree,
            made_ns=started_ns,
        )
        with exclusive(git.store, git.deadline):
            worktree_links.write_record(worktree_links.record_path(git.store, path), record)
            os.rename(files, path)
            made = open_worktree(git, path)
    if source and not commit:
        _copy_index_entries(parent, made.git)
    # Without this, each snapshot would read every file, until the worker runs `git status`.
    made.git.run_plain("update-index", "-q", "--unmerged", "--refresh", ok=(0, 1))
    now = made.take() if commit else seen._replace(skipped={})  # a copy is like its origin
    note_supplied(made.git, now)
    if now.tree != seen.tree:  # like a set-up's output, the user's files are no work
        prepared = store_snapshot(git, Snapshot(now.tree, commit))
        worktree_links.write_record(made.record_file(), made.record._replace(prepared=prepared))
    return sorted(printable(one) for one in seen.skipped if one not in repositories)


def _copy_index_entries(source: Opened, fork: Git) -> None:
    """Give a fork what only its source's index shows: the forced files, and the conflicts."""
    if paths := {*source.forced(), *source.in_conflict()}:
        listing = decode_list(source.git.run("ls-files", "-z", "--stage"))
        entries = [entry for entry in listing if entry.partition("\t")[2] in paths]
        removals = [f"0 {entry.partition(' ')[2]}" for entry in entries]
        fork.run_plain("update-index", "-z", "--index-info", stdin=encode_list(removals + entries))


def _check_settings_arrived(origin: Git, files: str) -> None:
    """Refuse a worktree that lacks Claude Code's settings, since they may hold deny rules."""
    for folder in {".", origin.prefix}:
        path = os.path.normpath(os.path.join(folder, ".claude", "settings.json"))
        if os.path.exists(f"{origin.root}/{path}") and not os.path.exists(f"{files}/{path}"):
            raise GitError(f"it would lack {path}, which a relative link puts outside git's files")


def site_of(project: Site, path: str) -> Site:
    """Return the site in which the worker runs. A moved or copied worktree is repaired first."""
    return open_for_its_turn(Git(project), path).git.site


def unmerged(project: Site, path: str) -> tuple[str, str]:
    """Return two snapshots whose difference is the worktree's unmerged work."""
    git = Git(project)
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
    return worktree.record.base, store_snapshot(worktree.git, find_work(worktree).work)


def made_at(project: Site, path: str) -> float:
    return worktree_links.read_record(project.store, path).made_ns / 1e9


def is_as_made(project: Site, path: str) -> bool:
    """True if the worktree's files are still those that it started with."""
    git = Git(project)
    with exclusive(git.store, git.deadline):
        worktree = open_worktree(git, path)
    now = worktree.take()
    unrecorded = only_copies(worktree.git, survey(worktree.git, now), git.root)
    return now.tree == worktree.record.made_from and not (now.skipped or unrecorded)
