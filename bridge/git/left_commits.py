"""Find the commits that would be lost with a worktree, and save them as patches."""

import os
from itertools import pairwise
from typing import NamedTuple

from bridge.git.caches import is_bytecode
from bridge.git.changes import tree_edits
from bridge.git.command import Git, decode_list, encode_list
from bridge.git.locate import is_under, unfinished_operation
from bridge.git.open_worktree import Opened
from bridge.git.three_way import apply_cleanly
from bridge.git.worktree_links import first_branch_pattern

_CATCH_UP = "catch up"
"""The reflog has this where a task's HEAD was moved to the tip of its branch."""
_REFLOG = ("log", "--walk-reflogs", "--no-show-signature", "-z", "--format=%H %gs")
_FORMAT_PATCH = (
    *("format-patch", "--stdout", "--root", "--binary", "--full-index", "--no-cover-letter"),
    *("--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/", "--no-base"),
)


class Commits(NamedTuple):
    """A series of commits that nothing outside the worktree has."""

    git: Git
    hashes: list[str]
    """Newest first."""
    was_dropped: bool = False
    """True if the worker dropped their changes on purpose, as with `git reset` or `git restore`."""

    @property
    def name(self) -> str:
        return self.hashes[0][:10]

    def write_patches(self, file: str) -> None:
        """Write the commits in the form that `git am` takes."""
        os.makedirs(os.path.dirname(file), exist_ok=True)
        with open(file, "wb") as output:
            for commit in reversed(self.hashes):
                self.git.stream(*_FORMAT_PATCH, "-1", commit, "--", stdin=b"", stdout=output)
            os.fsync(output.fileno())


def left_by_head(worktree: Opened, tree: str) -> list[Commits]:
    """Return the commits that HEAD is at or has moved away from, and whose changes the files lack.

    A commit that was amended or rebased has a successor, so it doesn't count. In an unfinished
    rebase it does.
    """
    git, record = worktree.git, worktree.record
    moves = [
        line.split(" ", 1) for line in decode_list(git.run(*_REFLOG, "HEAD", "--", ok=(0, 128)))
    ]
    # The reflog starts with the newest move, and the last move away from a commit decides.
    left_by = {old: how for (new, how), (old, _) in reversed(list(pairwise(moves))) if new != old}
    head = moves[0][0] if moves else None
    if head:
        left_by[head] = "reset:"  # removing the worktree drops this commit, as a reset would
    on_a_branch = {commit for commit, how in moves if how == _CATCH_UP}
    kept = ["--not", f"--exclude={first_branch_pattern(record)}", "--all"]
    kept += [record.start] if record.start else []
    dropping = ("reset:", _CATCH_UP)
    leaving = ("checkout:", *dropping, *(["rebase"] if unfinished_operation(git.root) else []))
    found = []
    for tip, how in left_by.items():
        if tip in on_a_branch or not how.startswith(leaving):
            continue
        refs = ["--exclude=HEAD", *kept] if tip == head else kept
        hashes = git.line("rev-list", "--topo-order", "--ignore-missing", tip, *refs, "--").split()
        commits = Commits(git, hashes, how.startswith(dropping))
        if hashes and all(_lacks(one, commits) for one in (tree, worktree.base.tree)):
            found.append(commits)
    return found


def _lacks(tree: str, commits: Commits) -> bool:
    git, hashes, was_dropped = commits
    parent = git.run("rev-parse", "--quiet", "--verify", f"{hashes[-1]}^", ok=(0, 1))
    old, new = git.tree_of(parent.decode().strip()), git.tree_of(hashes[0])
    with_them, conflicts = apply_cleanly(git, tree, old, new)
    missing = tree_edits(git, tree, with_them)
    lacks_work = any(not (is_bytecode(path) or is_under(path, git.own)) for path in missing)
    # After `git reset --soft`, a conflict is a further edit of the same lines.
    return lacks_work or (bool(conflicts) and not was_dropped)


def made_in(inner: Git) -> Commits:
    """Return the commits that were made in a submodule or nested repository, and not pushed."""
    moves = [
        line.split(" ", 1) for line in decode_list(inner.run(*_REFLOG, "--all", "--", ok=(0, 128)))
    ]
    made = {
        commit for commit, how in moves if how.startswith(("commit", "cherry-pick", "revert", "am"))
    }
    args = ("rev-list", "--topo-order", "--stdin", "--not", "--remotes", "--")
    unpushed = inner.run(*args, stdin=encode_list(made, "\n")).decode().split() if made else []
    return Commits(inner, [commit for commit in unpushed if commit in made])
