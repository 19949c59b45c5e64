"""Take a snapshot of a working tree, using a copy of its index."""

import os
import stat
from collections.abc import Collection
from typing import NamedTuple

from bridge.git.caches import is_bytecode, untracked_caches
from bridge.git.command import SUBMODULE, Git, decode_list, encode_list, quoted
from bridge.git.errors import GitError, NoRepository, TooLarge
from bridge.git.index_copy import (
    copy_index,
    filled_submodules,
    private_folders,
    respell,
    reveal,
    update,
)
from bridge.git.locate import (
    Site,
    has_file,
    ignores_case,
    is_under,
    occupant,
)
from bridge.git.sandbox_placeholders import is_placeholder
from bridge.git.snapshot_store import Raw, Snapshot, encode, is_stored, save, scratch

MIB = 1024 * 1024
MAX_FILE_BYTES = 10 * MIB
"""For a larger untracked file, a snapshot records only the size and the time."""
MAX_UNTRACKED_BYTES = 200 * MIB
"""No snapshot is taken if the other untracked files come to more than this."""

_RETRIES = 2
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1, "!": 1}
"""The fields before the path in a status line: changed, conflicted, untracked and ignored."""
_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignored=matching", "--ignore-submodules=none"),
)


class _Status(NamedTuple):
    head: str | None
    edited: list[str]
    staged: list[str]
    untracked: list[str]
    ignored: list[str]
    repositories: dict[str, str]
    missing_submodules: list[str]


def snapshot(site: Site) -> str:
    """Snapshot the whole working tree that holds the folder, and return the snapshot's id."""
    git = Git(site)
    return store_snapshot(git, take(git))


def store_snapshot(git: Git, snapshot: Snapshot) -> str:
    """Store a snapshot's record, with our own copy of each object that its commit lacks.

    Git doesn't write an object that the user's repository has, even as a leftover of an old stash
    that their next `git gc` will delete.
    """
    if not is_stored(git.store, encode(snapshot)[0]):
        _copy_borrowed_objects(git, snapshot)
    return save(git, snapshot)


def _copy_borrowed_objects(git: Git, snapshot: Snapshot) -> None:
    args = ("diff-tree", "-r", "-t", "-z", "--raw", "--no-renames")
    headers = decode_list(git.run_once(*args, git.tree_of(snapshot.head), snapshot.tree))[0::2]
    objects = {snapshot.tree} if headers else set()
    for _, mode, _, new, status in map(str.split, headers):
        if mode != SUBMODULE and status != "D":
            objects.add(new)
    borrowed = [
        name
        for name in objects
        if not os.path.exists(os.path.join(git.store, "objects", name[:2], name[2:]))
    ]
    if borrowed:
        with scratch(git.store) as folder, open(os.path.join(folder, "pack"), "w+b") as pack:
            names = encode_list(borrowed, "\n")
            git.stream("pack-objects", "-q", "--stdout", "--window=0", stdin=names, stdout=pack)
            pack.seek(0)
            blind = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": ""}
            git.stream("unpack-objects", "-q", stdin=pack, stdout=None, **blind)


def take(git: Git, tracked: str | None = None, also: Collection[str] = ()) -> Snapshot:
    """Take a snapshot without storing its record.

    If `tracked` is given, that tree decides which files are tracked, in place of the index. The
    files in `also` count as tracked too, so they are recorded even if ignored or large.
    """
    for _ in range(_RETRIES):
        try:
            return _take(git, tracked, also)
        except FileNotFoundError:  # a file went between being listed and being read
            continue
        except GitError as error:
            if type(error) is not GitError:  # git itself also fails when a file goes under it
                raise
    return _take(git, tracked, also)


def take_with(git: Git, paths: Collection[str]) -> Snapshot:
    """Take a snapshot that records these files too, even if they are now ignored or too large."""
    now = take(git)
    ignored = set(now.ignored)
    unseen = [path for path in paths if path in now.skipped or is_under(path, ignored)]
    return take(git, also=unseen) if recordable(git.root, unseen) else now


def _take(git: Git, tracked: str | None, also: Collection[str]) -> Snapshot:
    with scratch(git.store) as folder:
        index = os.path.join(folder, "index")
        copy_index(git, index)
        if tracked:
            git.line("read-tree", "--reset", "-i", tracked, GIT_INDEX_FILE=index)
        listing = git.run("ls-files", "-v", "--stage", "-z", GIT_INDEX_FILE=index)
        reveal(git, index, listing)
        if ignores_case(git.root):
            respell(git, index, listing)
        update(git, index, recordable(git.root, also), "--add", "--replace")
        status = _status(git, index)
        if is_under(git.prefix, status.ignored):
            raise NoRepository(f"the repository at {git.root} ignores {git.site.folder}")
        status = _with_caches_ignored(git, status, listing)
        present, skipped = _survey(git.root, status)
        raw = keep_raw(git, present)
        changed = [path for path in status.edited + status.untracked if path not in skipped]
        # Git won't look for a file where a link or a folder has taken its place.
        replaced = {path for path in changed if path not in present and occupant(git.root, path)}
        update(git, index, sorted(replaced), "--force-remove")
        if not tracked:  # a merge gives a worktree no folder for a new submodule
            update(git, index, status.missing_submodules, "--force-remove")
        others = [path for path in changed if path not in replaced]
        update(git, index, others, "--add", "--remove", "--replace")
        tree = git.line("write-tree", "--missing-ok", GIT_INDEX_FILE=index)
    skipped |= status.repositories
    if tracked:
        skipped |= dict.fromkeys(filled_submodules(git.root, listing), "filled")
    private = private_folders(git.root, listing, status.untracked)
    return Snapshot(tree, status.head, raw, skipped, status.ignored, private)


def _status(git: Git, index: str) -> _Status:
    status = _Status(None, [], [], [], [], {}, [])
    for line in decode_list(git.run(*_STATUS, GIT_INDEX_FILE=index)):
        kind = line[0]
        if kind == "#":
            if line.startswith("# branch.oid ") and "(initial)" not in line:
                status = status._replace(head=line.split()[-1])
            continue
        *fields, name = line.split(" ", _FIELDS_BEFORE_PATH[kind])
        path = name.rstrip("/")
        if is_under(path, git.own):
            if kind == "u":  # no tree can be written while a conflict is in the index
                update(git, index, [path], "--force-remove")
        elif kind == "!" or (kind == "?" and is_bytecode(path)):
            status.ignored.append(path)
        elif kind == "?" and name.endswith("/"):
            status.repositories[path] = "nested"
        elif kind == "?":
            if not is_placeholder(os.path.join(git.root, path)):
                status.untracked.append(path)
        else:
            _sort_tracked(status, fields, path)
    return status


def _with_caches_ignored(git: Git, status: _Status, listing: bytes) -> _Status:
    def kept() -> list[str]:
        tracked = (entry.partition("\t")[2] for entry in decode_list(listing))
        return [*tracked, *status.staged, *status.repositories, f"{git.prefix}/*"]

    if not (caches := untracked_caches(git.root, status.untracked, kept)):
        return status
    others = [path for path in status.untracked if not is_under(path, caches)]
    return status._replace(untracked=others, ignored=sorted({*status.ignored, *caches}))


def _sort_tracked(status: _Status, fields: list[str], path: str) -> None:
    kind, states, submodule, _, index_mode = fields[:5]
    in_index, on_disk = states[0], states[1]  # as in `git status --short`, with `.` for no change
    if kind == "u":
        status.edited.append(path)
    elif index_mode == SUBMODULE:
        if on_disk == "D":
            status.missing_submodules.append(path)
        elif on_disk != ".":
            status.repositories[path] = submodule
    elif on_disk != ".":
        status.edited.append(path)
    elif in_index != "D":
        status.staged.append(path)


def _survey(root: str, status: _Status) -> tuple[dict[str, int], dict[str, str]]:
    """Return the mode of each file to record, and the size and time of each file to skip."""
    present, skipped = {}, {}
    untracked, staged = set(status.untracked), set(status.staged)
    total = 0
    for path in status.edited + status.staged + status.untracked:
        if not has_file(root, path):
            continue
        full = os.path.join(root, path)
        found = os.lstat(full)
        is_large = found.st_size > MAX_FILE_BYTES
        if is_large and path in staged:  # the index has it
            continue
        if (is_large and path in untracked) or not _can_record(full, found.st_mode):
            skipped[path] = f"{found.st_size} {found.st_mtime_ns}"
            continue
        present[path] = found.st_mode
        if path in untracked:
            total += found.st_size
    if total > MAX_UNTRACKED_BYTES:
        limit = MAX_UNTRACKED_BYTES // MIB
        raise TooLarge(f"the files that are neither tracked nor ignored come to over {limit} MiB")
    return present, skipped


def recordable(root: str, paths: Collection[str]) -> list[str]:
    present = {path: os.path.join(root, path) for path in paths if has_file(root, path)}
    return [path for path, full in present.items() if _can_record(full, os.lstat(full).st_mode)]


def _can_record(full: str, mode: int) -> bool:
    return stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and os.access(full, os.R_OK))


def keep_raw(git: Git, modes: dict[str, int], root: str = "") -> dict[str, Raw]:
    """Store the files' exact bytes, with no filter and no conversion of line endings.

    The files are read from `root` if it is given, and otherwise from the working tree.
    """
    files = [path for path, mode in modes.items() if stat.S_ISREG(mode)]
    if not files:
        return {}
    # Hide the user's objects, so that git stores a copy which their `git gc` can't prune.
    blobs = git.run(
        *("hash-object", "-w", "--no-filters", "--stdin-paths"),
        stdin=encode_list((quoted(os.path.join(root, path)) for path in files), "\n"),
        GIT_ALTERNATE_OBJECT_DIRECTORIES="",
    )
    pairs = zip(files, blobs.decode().split(), strict=True)
    return {path: Raw(blob, stat.S_IMODE(modes[path])) for path, blob in pairs}


def tracks_anything_in(git: Git) -> bool:
    """True if the repository's index has a file in the site's folder."""
    return bool(git.run("ls-files", "-z", "--", git.prefix))
