"""Write recorded files to a staging folder, from which `user_files` puts them in place."""

import filecmp
import os
import shutil
import stat
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from bridge.git import lfs
from bridge.git.changes import Edit, paths_in, tree_edits
from bridge.git.command import Git, encode_list
from bridge.git.errors import Gone, MissingFromLfs
from bridge.git.journal import staging
from bridge.git.locate import has_file, is_folder, is_under, occupant
from bridge.git.snapshot_store import Raw, Snapshot, scratch

Source = Raw | str
"""Where a file's exact bytes are: in a stored blob, or in the file at that path."""

_CHUNK_BYTES = 1024 * 1024
_MAX_TEXT_BYTES = 10 * _CHUNK_BYTES
_BINARY_PROBE_BYTES = 8000


class Side(NamedTuple):
    """A working tree, and the edits that would bring it to the tree `goal`."""

    git: Git
    now: Snapshot
    goal: str
    edits: dict[str, Edit]


class Rewrite(NamedTuple):
    """Files of one working tree that are to be replaced, added or deleted."""

    side: Side
    staged: str
    paths: list[str]
    in_the_way: set[str]
    """The files that the rewrite would destroy, and that no snapshot or edit accounts for."""
    private_folders: Mapping[str, int]
    """The permissions for those of the new folders that must not be open to all."""


def write_files(
    git: Git, tree: str, paths: Collection[str] | None, sources: Mapping[str, Source], target: str
) -> list[str]:
    """Write the tree's files, or only `paths`, into an empty folder.

    A file with a source gets those exact bytes. Git checks out the others, and their paths are
    returned.
    """
    os.makedirs(target, exist_ok=True)
    wanted = [path for path in paths_in(git, tree) if paths is None or path in paths]
    checked_out = [path for path in wanted if path not in sources]
    if checked_out:
        with scratch(git.store) as folder:
            variables = {"GIT_INDEX_FILE": os.path.join(folder, "index")}
            git.line("read-tree", tree, **variables)
            if any(map(is_attributes_file, paths or ())):
                # Git prefers the attributes in the working tree, and these are about to change.
                variables["GIT_WORK_TREE"] = target
            # With `--force`, the last of two names that differ only by case wins, as in a clone.
            args = ("checkout-index", "--force", f"--prefix={target}/", "-z", "--stdin")
            git.run(*args, stdin=encode_list(checked_out), ok=(0,), **variables)
    blobs = {}
    for path in filter(sources.__contains__, wanted):
        source, full = sources[path], os.path.join(target, path)
        os.makedirs(os.path.dirname(full), exist_ok=True)
        if isinstance(source, Raw):
            blobs[path] = source
        else:
            shutil.copy(source, full, follow_symlinks=False)
    _write_blobs(git, blobs, target)
    return checked_out


def is_attributes_file(path: str) -> bool:
    return os.path.basename(path) == ".gitattributes"


def is_text(path: str, of_any_size: bool = False) -> bool:
    """True for a regular file that git would treat as text, and that is small enough to read."""
    found = os.lstat(path)
    if not stat.S_ISREG(found.st_mode) or not (of_any_size or found.st_size <= _MAX_TEXT_BYTES):
        return False
    with open(path, "rb") as file:
        return b"\0" not in file.read(_BINARY_PROBE_BYTES)


def _write_blobs(git: Git, files: Mapping[str, Raw], target: str) -> None:
    if not files:
        return
    blobs = encode_list((raw.blob for raw in files.values()), "\n")
    with scratch(git.store) as folder, open(os.path.join(folder, "blobs"), "w+b") as output:
        git.stream("cat-file", "--batch", stdin=blobs, stdout=output)
        output.seek(0)
        for path, raw in files.items():
            size = output.readline().split()[-1]
            if not size.isdigit():
                raise Gone(f"the recorded content of {path!r} is no longer stored")
            with open(os.path.join(target, path), "wb") as file:
                for start in range(0, int(size), _CHUNK_BYTES):
                    file.write(output.read(min(_CHUNK_BYTES, int(size) - start)))
            output.readline()
            if raw.permissions is not None:
                os.chmod(os.path.join(target, path), raw.permissions)


def toward(git: Git, now: Snapshot, goal: str) -> Side:
    edits = tree_edits(git, now.tree, goal)
    return Side(
        git, now, goal, {path: edits[path] for path in edits if not is_under(path, git.own)}
    )


def prepare(
    side: Side,
    paths: set[str],
    sources: Mapping[str, Source],
    private_folders: Mapping[str, int],
    name: str,
) -> Rewrite:
    """Stage the goal's version of each path, leaving out the files that already match it."""
    git, now, goal, edits = side
    staged = os.path.join(staging(git.store), name)
    checked_out = write_files(git, goal, paths, sources, staged) if paths else []
    if missing := lfs.replace_pointers(git, staged, lfs.files_in_lfs(git, checked_out)):
        raise MissingFromLfs(missing)
    for path in paths:
        source, edit = sources.get(path), edits.get(path)
        has_permissions = isinstance(source, Raw) and source.permissions is not None
        if not has_permissions and has_file(staged, path):
            _set_permissions(git.root, staged, path, edit)
    differing = {path for path in paths if not _is_same(git.root, staged, path)}
    unrecorded = {*now.ignored, *now.skipped}
    in_the_way = set()
    for path in differing:
        for file in _displaced(git.root, path):
            if file not in differing or is_under(file, unrecorded):
                in_the_way.add(file)
    return Rewrite(side, staged, sorted(differing), in_the_way, private_folders)


def keep_form(rewrite: Rewrite, paths: Collection[str], origin: str) -> None:
    """Give staged text the line endings of the file that it replaces, whatever git prefers.

    A renamed file replaces none. It takes its line endings and permissions from below `origin`.
    """
    for path in paths:
        root = rewrite.side.git.root if has_file(rewrite.side.git.root, path) else origin
        old, new = Path(root, path), Path(rewrite.staged, path)
        if not (has_file(root, path) and has_file(rewrite.staged, path)):
            continue
        if root == origin:
            _set_permissions(origin, rewrite.staged, path, rewrite.side.edits.get(path))
        if is_text(str(old)) and is_text(str(new)):
            before, after = _line_end(old.read_bytes()), _line_end(text := new.read_bytes())
            if before and after and before != after:
                mode = stat.S_IMODE(new.stat().st_mode)
                new.chmod(0o600)  # it has the permissions of a file that may be read-only
                new.write_bytes(text.replace(after, before))
                new.chmod(mode)


def _line_end(text: bytes) -> bytes | None:
    """Return the ending that all the lines have, or None if they differ or there are none."""
    lines, with_cr = text.count(b"\n"), text.count(b"\r\n")
    if not lines or 0 < with_cr < lines:
        return None
    return b"\r\n" if with_cr else b"\n"


def _set_permissions(root: str, staged: str, path: str, edit: Edit | None) -> None:
    """Give a staged file the permissions of the file that it replaces, but git's executable bit.

    Git records only that bit, and a private file must stay private.
    """
    mode = os.lstat(os.path.join(staged, path)).st_mode
    if not stat.S_ISREG(mode):
        return
    if has_file(root, path) and not os.path.islink(os.path.join(root, path)):
        mode = os.lstat(os.path.join(root, path)).st_mode
    if edit and edit.old_mode != edit.new_mode:
        mode = with_executable_bit(mode, of=int(edit.new_mode, 8))
    os.chmod(os.path.join(staged, path), stat.S_IMODE(mode))


def with_executable_bit(mode: int, of: int) -> int:
    """Return `mode` with the executable bit of `of`, set for everyone who may read the file."""
    plain = stat.S_IFMT(mode) | (mode & 0o666)
    for_readers = (mode & 0o444) >> 2
    return plain | for_readers if of & stat.S_IXUSR else plain


def _is_same(root: str, staged: str, path: str) -> bool:
    exists, is_wanted = has_file(root, path), has_file(staged, path)
    if not (exists and is_wanted):
        return exists == is_wanted
    old, new = os.path.join(root, path), os.path.join(staged, path)
    if os.lstat(old).st_mode != os.lstat(new).st_mode:
        return False
    if os.path.islink(old):
        return os.readlink(old) == os.readlink(new)
    filecmp.clear_cache()
    return os.access(old, os.R_OK) and filecmp.cmp(old, new, shallow=False)


def _displaced(root: str, path: str) -> list[str]:
    """List every file and link that must be removed to free the path."""
    holder = occupant(root, path)
    if holder is None:
        return []
    if not is_folder(os.path.join(root, holder)):
        return [holder]
    names = os.listdir(os.path.join(root, holder))
    return [file for name in names for file in _displaced(root, f"{holder}/{name}")]
