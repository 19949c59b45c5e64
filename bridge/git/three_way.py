"""Three-way merges of git trees. Nothing here touches a working tree."""

from collections.abc import Collection
from typing import NamedTuple

from bridge.git.changes import Edit, tree_edits, with_edits
from bridge.git.command import Git, decode_list
from bridge.git.locate import is_under, parents_of


class TreeMerge(NamedTuple):
    tree: str
    conflicts: list[str]
    markers: list[str]
    """The endings of the conflict markers in the tree's files."""


def merge_three_way(git: Git, base: str, worktree: str, project: str) -> TreeMerge:
    """Merge two trees. A conflicting text gets markers, with the worktree's side first."""
    if project == base:
        return TreeMerge(worktree, [], [])
    parent = git.line("commit-tree", "-m", "base", base)
    first = git.line("commit-tree", "-m", "worktree", "-p", parent, worktree)
    second = git.line("commit-tree", "-m", "project", "-p", parent, project)
    args = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", first, second)
    tree, *conflicts = decode_list(git.run(*_plain_drivers(git, first, second), *args, ok=(0, 1)))
    # Where a file meets a folder, git moves the file to its name, a tilde and its commit.
    names = {path.removesuffix(f"~{first}").removesuffix(f"~{second}") for path in conflicts}
    return TreeMerge(tree, sorted(names), [f"< {first}", f"> {second}"])


def apply_cleanly(
    git: Git, tree: str, old: str, new: str, only: Collection[str] | None = None
) -> tuple[str, dict[str, Edit]]:
    """Apply the changes from `old` to `new` to the tree, in each file where they don't conflict.

    Return the new tree, and the changes that were not applied. `only` limits the paths.
    """
    wanted = {
        path: edit
        for path, edit in tree_edits(git, old, new).items()
        if only is None or path in only
    }
    if not wanted:
        return tree, {}
    own = tree_edits(git, old, tree)
    own_files = {path for path, edit in own.items() if edit.exists}
    own_folders = parents_of(own_files)
    applied, both = {}, set()
    for path, edit in wanted.items():
        if path not in own:
            if path not in own_folders and not is_under(path, own_files):
                applied[path] = edit
        elif own[path] == edit:
            applied[path] = edit
        elif edit.existed and edit.exists and own[path].exists:
            both.add(path)
    if both:
        merged = merge_three_way(git, old, tree, new)
        results = tree_edits(git, old, merged.tree)
        for path in both.difference(merged.conflicts):
            if path in results and results[path].exists:
                applied[path] = results[path]
    rest = {path: edit for path, edit in wanted.items() if path not in applied}
    return with_edits(git, tree, applied), rest


def _plain_drivers(git: Git, first: str, second: str) -> list[str]:
    """Return settings that replace the user's merge drivers, because a driver may drop a side."""
    query = ("config", "-z", "--name-only", "--get-regexp", r"^merge\..+\.driver$")
    plain = f"git merge-file -L {first} -L base -L {second} %A %O %B || exit 1"
    keys = decode_list(git.run(*query, ok=(0, 1)))
    return [word for key in keys for word in ("-c", f"{key}={plain}")]
