"""Note in a worktree's record what its set-up and its turns did, for `find_work` to use."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from bridge.git.command import Git
from bridge.git.journal import exclusive
from bridge.git.locate import Site
from bridge.git.open_worktree import Opened, open_worktree
from bridge.git.snapshot_store import Snapshot, load
from bridge.git.snapshots import store_snapshot
from bridge.git.three_way import apply_cleanly
from bridge.git.unrecorded_files import note_others, note_supplied
from bridge.git.worktree_links import write_record


def begin_setup(project: Site, path: str) -> None:
    """Record the worktree as it is before `worktree_setup` runs."""
    with _locked(project, path) as worktree:
        now = worktree.take()
        note_others(worktree.git, now)
        before = store_snapshot(worktree.git, now)
        write_record(worktree.record_file(), worktree.record._replace(before_setup=before))


def end_setup(project: Site, path: str) -> None:
    """Record all that changed since `begin_setup` as the set-up's output, which is never work."""
    with _locked(project, path) as worktree:
        git, record = worktree.git, worktree.record
        if not record.before_setup:
            return
        before, after = load(git.store, record.before_setup), worktree.take()
        note_supplied(git, after)
        earlier = worktree.prepared()
        tree, _ = apply_cleanly(git, earlier.tree, before.tree, after.tree)
        skipped = {**earlier.skipped, **dict(after.skipped.items() - before.skipped.items())}
        ignored = sorted(set(after.ignored).difference(before.ignored).union(earlier.ignored))
        prepared = store_snapshot(git, Snapshot(tree, after.head, {}, skipped, ignored))
        write_record(worktree.record_file(), record._replace(prepared=prepared, before_setup=None))


def note_turn(project: Site, path: str, made_ignored: Collection[str], tidied: bool) -> None:
    """Record the ignored files that a turn's file tools made, and whether it tidied with git."""
    with _locked(project, path) as worktree:
        record = worktree.record
        made = sorted({*record.made_ignored, *made_ignored})
        noted = record._replace(made_ignored=made, tidied=record.tidied or tidied)
        write_record(worktree.record_file(), noted)


@contextmanager
def _locked(project: Site, path: str) -> Iterator[Opened]:
    git = Git(project)
    with exclusive(git.store, git.deadline):
        yield open_worktree(git, path)
