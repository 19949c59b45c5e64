"""Compare two snapshots. Every path starts at the top of the repository."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from bridge.git import lfs
from bridge.git.command import SUBMODULE, Git, decode_list, encode_list
from bridge.git.errors import printable
from bridge.git.locate import Site, has_file, is_under
from bridge.git.snapshot_store import Snapshot, load, scratch
from bridge.model.changes import Change
from bridge.util.atomic_write import force_to_disk

_ABSENT = "000000"
_COUNTED = "core.bigFileThreshold=32m"
"""Git reads a whole file to count its lines, so a larger file is listed as binary."""
PATCH = ("--patch", "--binary", "--full-index")
_DIFF = (
    *("diff-tree", "-r", "--no-renames", "--ignore-submodules=none"),
    *("--no-ext-diff", "--no-textconv", "--no-color"),
)


class Edit(NamedTuple):
    """How one file differs between two trees."""

    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str

    def reversed(self) -> "Edit":
        return Edit(self.new_mode, self.old_mode, self.new_blob, self.old_blob)

    @property
    def existed(self) -> bool:
        return self.old_mode != _ABSENT

    @property
    def exists(self) -> bool:
        return self.new_mode != _ABSENT


class Difference(NamedTuple):
    """The files that differ between two snapshots."""

    edits: dict[str, Edit]
    """The edits that a patch, an undo and a merge carry."""
    skipped: list[str]
    """The paths that changed too, but whose content is not recorded."""
    left_out: dict[str, Edit]
    """The edits to skipped paths, to the bridge's own files and to ignored files."""


def changes(site: Site, before: str, after: str) -> list[Change]:
    if before == after:
        return []
    git, old, new = Git(site), load(site.store, before), load(site.store, after)
    difference = compare(git, old, new)
    found = as_changes(git, old.tree, new.tree, difference.edits)
    if difference.skipped:
        earlier, later = _all_paths(git, old), _all_paths(git, new)
        for path in difference.skipped:
            status = _status(path in earlier, path in later)
            found.append(Change(printable(path), status, None, None))
    return sorted(found, key=lambda change: change.path)


def patch(site: Site, before: str, after: str) -> bytes:
    """Return a patch that `git apply` takes at the top of the repository."""
    return render(Git(site), load(site.store, before), load(site.store, after), *PATCH)


def diffstat(site: Site, before: str, after: str) -> str:
    text = render(Git(site), load(site.store, before), load(site.store, after), "--stat=100")
    return text.decode(errors="backslashreplace")


def not_in_patch(site: Site, before: str, after: str) -> list[str]:
    difference = compare(Git(site), load(site.store, before), load(site.store, after))
    return [printable(path) for path in difference.skipped]


def commits(site: Site, before: str, after: str) -> int:
    """Count the commits that HEAD gained between the two snapshots."""
    old, new = load(site.store, before).head, load(site.store, after).head
    if new is None or new == old:
        return 0
    known = [f"^{old}"] if old else []
    return int(Git(site).line("rev-list", "--count", "--ignore-missing", new, *known, "--"))


def as_changes(git: Git, old: str, new: str, edits: Mapping[str, Edit]) -> list[Change]:
    """Describe those of the edits between two trees, with their counts of lines."""
    if not edits:
        return []
    found = []
    for line in decode_list(git.run("-c", _COUNTED, *_DIFF, "-z", "--numstat", old, new)):
        *counts, path = line.split("\t", 2)
        if edit := edits.get(path):
            is_submodule = SUBMODULE in (edit.old_mode, edit.new_mode)
            added, removed = (None if n == "-" or is_submodule else int(n) for n in counts)
            status = _status(edit.existed, edit.exists)
            found.append(Change(printable(path), status, added, removed))
    return sorted(found, key=lambda change: change.path)


def _status(existed: bool, exists: bool) -> str:
    if not existed:
        return "added"
    return "modified" if exists else "deleted"


def _all_paths(git: Git, snapshot: Snapshot) -> set[str]:
    return {*paths_in(git, snapshot.tree), *snapshot.skipped}


def paths_in(git: Git, tree: str) -> list[str]:
    return decode_list(git.run_once("ls-tree", "-r", "-z", "--name-only", tree))


def compare(git: Git, before: Snapshot, after: Snapshot) -> Difference:
    unread = before.skipped.keys() | after.skipped.keys()
    ignored_before, ignored_after = set(before.ignored), set(after.ignored)

    def only_ignoring_changed(path: str, existed: bool, exists: bool) -> bool:
        """True if the file only seems added or deleted, because an ignore rule changed."""
        if not existed:
            return is_under(path, ignored_before)
        if exists or not is_under(path, ignored_after):
            return False
        # A snapshot doesn't list the files of an ignored folder.
        is_there = has_file(git.root, path) or os.path.lexists(os.path.join(git.root, path, ".git"))
        return path in ignored_after or is_there

    skipped = {
        path
        for path in unread
        if before.skipped.get(path) != after.skipped.get(path)
        and not only_ignoring_changed(path, path in before.skipped, path in after.skipped)
    }
    edits, left_out = {}, {}
    for path, edit in tree_edits(git, before.tree, after.tree).items():
        if is_under(path, git.own) or only_ignoring_changed(path, edit.existed, edit.exists):
            left_out[path] = edit
        elif SUBMODULE in (edit.old_mode, edit.new_mode) or path in unread:
            left_out[path] = edit
            skipped.add(path)
        elif is_under(path, unread):
            left_out[path] = edit
        else:
            edits[path] = edit
    return Difference(edits, sorted(skipped), left_out)


def tree_edits(git: Git, old: str, new: str) -> dict[str, Edit]:
    if old == new:
        return {}
    fields = decode_list(git.run_once(*_DIFF, "-z", "--raw", old, new))
    pairs = zip(fields[0::2], fields[1::2], strict=True)
    return {path: Edit(*header.removeprefix(":").split()[:4]) for header, path in pairs}


def renames(git: Git, old: str, new: str) -> dict[str, str]:
    """Return the new path of each file that git takes for renamed, by its old path."""
    args = ("-z", "--find-renames", "--diff-filter=R", "--name-status", old, new)
    fields = decode_list(git.run(*_DIFF, *args))
    return dict(zip(fields[1::3], fields[2::3], strict=True))


def render(git: Git, before: Snapshot, after: Snapshot, *options: str) -> bytes:
    difference = compare(git, before, after)
    if not difference.edits:
        return b""
    return git.run(*_DIFF, *options, before.tree, without(git, after.tree, difference.left_out))


def write_patch(git: Git, before: Snapshot, after: Snapshot, file: str) -> None:
    """Write a patch to disk. It leaves out LFS files, of which it could hold only pointers."""
    edits, _, left_out = compare(git, before, after)
    in_lfs = lfs.files_in_lfs(git, [path for path, edit in edits.items() if edit.exists])
    tree = without(git, after.tree, left_out | {path: edits[path] for path in in_lfs})
    os.makedirs(os.path.dirname(file), exist_ok=True)
    with open(file, "wb") as output:
        git.stream(*_DIFF, *PATCH, before.tree, tree, stdin=b"", stdout=output)
        force_to_disk(output.fileno())


def with_edits(git: Git, tree: str, edits: Mapping[str, Edit]) -> str:
    """Return the tree with each edit's new version. A mode of zeros removes an entry."""
    removals_first = sorted(edits.items(), key=lambda item: item[1].exists)
    lines = [f"{edit.new_mode} {edit.new_blob}\t{path}" for path, edit in removals_first]
    return updated(git, tree, ("--index-info",), lines)


def without(git: Git, tree: str, edits: Mapping[str, Edit]) -> str:
    """Return the tree with the edits reverted."""
    return with_edits(git, tree, {path: edit.reversed() for path, edit in edits.items()})


def updated(
    git: Git, tree: str, options: Sequence[str], lines: Collection[str], **variables: str
) -> str:
    """Return the tree that results when `git update-index` reads the lines."""
    if not lines:
        return tree
    with scratch(git.store) as folder:
        variables["GIT_INDEX_FILE"] = os.path.join(folder, "index")
        git.line("read-tree", tree, **variables)
        git.run("update-index", "-z", *options, stdin=encode_list(lines), ok=(0,), **variables)
        return git.line("write-tree", "--missing-ok", **variables)
