"""Compare two snapshots. Every path starts at the top of the repository."""

import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from bridge.git.command import SUBMODULE, Git, decode_list, encode_list
from bridge.git.errors import printable
from bridge.git.locate import Site, has_file, is_under
from bridge.git.snapshot_store import Snapshot, load, scratch
from bridge.model.changes import Change

_ABSENT = "000000"
PATCH = ("--patch", "--binary", "--full-index")
_DIFF = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")


class Edit(NamedTuple):
    """How one file differs between two trees."""

    old_mode: str
    new_mode: str
    old_blob: str
    added: int | None
    removed: int | None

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
    found = as_changes(difference.edits)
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


def as_changes(edits: Mapping[str, Edit]) -> list[Change]:
    found = []
    for path, edit in edits.items():
        status = _status(edit.existed, edit.exists)
        found.append(Change(printable(path), status, edit.added, edit.removed))
    return sorted(found, key=lambda change: change.path)


def _status(existed: bool, exists: bool) -> str:
    if not existed:
        return "added"
    return "modified" if exists else "deleted"


def _all_paths(git: Git, snapshot: Snapshot) -> set[str]:
    listing = git.run("ls-tree", "-r", "-z", "--name-only", snapshot.tree)
    return {*decode_list(listing), *snapshot.skipped}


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
    output = git.run(*_DIFF, "--ignore-submodules=none", "-z", "--raw", "--numstat", old, new)
    fields = decode_list(output)
    # `--raw` gives a header and a path for each file, and then `--numstat` gives its counts.
    files = len(fields) // 3
    raw, numstat = fields[: 2 * files], fields[2 * files :]
    edits = {}
    for header, path, counts in zip(raw[0::2], raw[1::2], numstat, strict=True):
        old_mode, new_mode, old_blob = header.removeprefix(":").split()[:3]
        added, removed = (None if n == "-" else int(n) for n in counts.split("\t")[:2])
        if SUBMODULE in (old_mode, new_mode):
            added = removed = None
        edits[path] = Edit(old_mode, new_mode, old_blob, added, removed)
    return edits


def render(git: Git, before: Snapshot, after: Snapshot, *options: str) -> bytes:
    difference = compare(git, before, after)
    if not difference.edits:
        return b""
    return git.run(*_DIFF, *options, before.tree, without(git, after.tree, difference.left_out))


def without(git: Git, tree: str, edits: Mapping[str, Edit]) -> str:
    """Return the tree with the edits reverted. A mode of zeros removes an entry."""
    if not edits:
        return tree
    lines = [f"{edit.old_mode} {edit.old_blob}\t{path}" for path, edit in edits.items()]
    return updated(git, tree, "--index-info", lines)


def updated(git: Git, tree: str, option: str, lines: Iterable[str], **variables: str) -> str:
    """Return the tree that results when `git update-index` reads the lines."""
    with scratch(git.store) as folder:
        variables["GIT_INDEX_FILE"] = os.path.join(folder, "index")
        git.line("read-tree", tree, **variables)
        git.run("update-index", "-z", option, stdin=encode_list(lines), ok=(0,), **variables)
        return git.line("write-tree", "--missing-ok", **variables)
