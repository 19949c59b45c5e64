"""Open a worktree, and read the trees that its record names."""

import os
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from bridge.git import journal, worktree_links
from bridge.git.caches import AS_IGNORED
from bridge.git.command import Git, decode_list
from bridge.git.errors import GitError, Gone
from bridge.git.inner_repositories import fingerprint
from bridge.git.locate import is_under
from bridge.git.snapshot_store import Snapshot, load
from bridge.git.snapshots import store_snapshot, take
from bridge.git.three_way import apply_cleanly
from bridge.git.worktree_links import Record


class Opened(NamedTuple):
    """A worktree that is linked to its repository, with its record and its base snapshot."""

    git: Git
    record: Record
    base: Snapshot
    project_root: str
    """The top of the working tree that holds the project."""

    def take(self, also: Collection[str] = ()) -> Snapshot:
        """Snapshot the worktree, counting every file of the base as tracked.

        That holds whatever the worker has staged, committed or ignored. An ignored file counts
        too if the worker made it with a file tool, or added it with `git add --force`.
        """
        git = self.git
        work = [path for path in (*self.record.made_ignored, *also) if not is_under(path, git.own)]
        now = take(git, self.base.tree, also=work)
        if ignored := set(now.ignored):
            unseen = [path for path in self.forced() if is_under(path, ignored)]
            if unseen := [path for path in unseen if not is_under(path, git.own)]:
                now = take(git, self.base.tree, also=[*work, *unseen])
        skipped = dict(now.skipped)
        # Git's marks don't tell the worker's changes in a submodule from those that it came with.
        for path in now.skipped.keys() & self.record.repositories.keys():
            skipped[path] = fingerprint(git, path)
            if skipped[path] == self.record.repositories[path]:
                del skipped[path]
        return now._replace(skipped=skipped, submodules=self.record.repositories)

    def forced(self) -> list[str]:
        """Return the files that the index has although git would ignore them."""
        return decode_list(self.git.run("ls-files", "-z", "--cached", *AS_IGNORED))

    def in_conflict(self) -> set[str]:
        """Return the files that the worker's own merge, rebase or the like has left unmerged."""
        entries = decode_list(self.git.run("ls-files", "-z", "--unmerged"))
        return {entry.partition("\t")[2] for entry in entries}

    def prepared(self) -> Snapshot:
        """Return the base with the output of `worktree_setup`."""
        return load(self.git.store, self.record.prepared) if self.record.prepared else self.base

    def users_tree(self) -> str:
        """Return the starting tree with the user's changes, but without the worker's."""
        return load(self.git.store, self.record.users or self.record.base).tree

    def start_tree(self) -> str:
        """Return the tree of the commit that the worktree started from."""
        start = self.record.start
        if start is None:  # an earlier release made the record
            project = self.git.run("-C", self.project_root, *_HEAD, ok=(0, 1)).decode().strip()
            shared = self.git.run("merge-base", "HEAD", project or "HEAD", ok=(0, 1, 128))
            start = shared.decode().strip()
        return self.git.tree_of(start)

    def with_base(self, base: str, prepared: str, head: str | None) -> Record:
        """Return the record with a new base tree. `prepared` is the old base after the set-up."""
        git = self.git
        set_up, _ = apply_cleanly(git, base, self.base.tree, prepared)
        return self.record._replace(
            base=store_snapshot(git, Snapshot(base, head)),
            prepared=store_snapshot(git, self.prepared()._replace(tree=set_up, head=head)),
            users=self.record.users or self.record.base,
        )

    def record_file(self) -> str:
        return worktree_links.record_path(self.git.store, self.git.root)


_HEAD = ("rev-parse", "--quiet", "--verify", "HEAD")


def open_worktree(git: Git, path: str) -> Opened:
    """Open a worktree. The caller must hold the lock, because a merge replaces the record."""
    path = os.path.realpath(path)
    return _opened(git, path, worktree_links.attach(git, path))


def open_for_its_turn(git: Git, path: str) -> Opened:
    """Open a worktree to read it, and take the lock only if something must be repaired first.

    So a turn doesn't wait for the merge or the removal of another handle's worktree.
    """
    path = os.path.realpath(path)
    with suppress(Gone, OSError):
        record = worktree_links.read_record(git.store, path)
        if worktree_links.is_attached(git, path, record) and not journal.is_open(git.store):
            return _opened(git, path, record)
    with journal.exclusive(git.store, git.deadline):
        return open_worktree(git, path)


def _opened(git: Git, path: str, record: Record) -> Opened:
    cwd = os.path.normpath(os.path.join(path, record.prefix))
    own = tuple(os.path.relpath(mine, git.prefix) for mine in git.own.named)
    if reports := git.own.reports:
        reports = reports._replace(folder=os.path.relpath(reports.folder, git.prefix))
    site = git.site._replace(folder=cwd, own=own, reports=reports, included=tuple(record.included))
    inside = Git(site, git.deadline)
    if inside.root != path:
        raise GitError(f"{cwd} is no longer a folder of its worktree")
    return Opened(inside, record, load(git.store, record.base), git.root)
