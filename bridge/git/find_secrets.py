"""Find the files of a worktree that hold a secret which a commit doesn't have already."""

import mmap
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from bridge.git.command import Git, decode_list
from bridge.git.locate import Site, has_file
from bridge.git.snapshots import MAX_FILE_BYTES
from bridge.git.worktree_links import read_record
from bridge.util.bounded_read import read_path

SHORTEST_SECRET = 16
"""A shorter text may occur by chance, so it counts only as the whole of a copied file."""


def find_secrets(
    project: Site, path: str, names: Collection[str], tip: str, secrets: Mapping[bytes, str]
) -> dict[str, str]:
    """Return the files among `names` that hold a secret, each with the description of that secret.

    The files that `.worktreeinclude` gave the worktree are secrets too.
    """
    git, found = Git(project), dict[str, str]()
    wanted = {text: what for text, what in secrets.items() if len(text) >= SHORTEST_SECRET}
    for text, what in (wanted | dict(_included(git, path))).items():
        holders = [name for name in names if _holds(path, name, text)]
        if holders and not _is_in_commit(git, tip, text):
            found |= dict.fromkeys(holders, what)
    return found


def _included(git: Git, worktree: str) -> Iterator[tuple[bytes, str]]:
    for name in read_record(git.store, worktree).included:
        for root in (worktree, git.root):  # the worker may have moved or edited its copy
            with suppress(OSError):
                if text := read_path(os.path.join(root, name), MAX_FILE_BYTES).strip():
                    yield text, f"a copy of {name}"


def _holds(root: str, name: str, text: bytes) -> bool:
    full, is_long = os.path.join(root, name), len(text) >= SHORTEST_SECRET
    if is_long and text in os.fsencode(name):
        return True
    if os.path.islink(full):
        return is_long and text in os.fsencode(os.readlink(full))
    if not has_file(root, name) or not (size := os.path.getsize(full)):
        return False
    with open(full, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if is_long:
            return content.find(text) >= 0
        return size < 2 * SHORTEST_SECRET and content.read().strip() == text


def _is_in_commit(git: Git, commit: str, text: bytes) -> bool:
    """Git searches line by line, so it only narrows down the files to read."""
    line = max(text.replace(b"\0", b"\n").split(b"\n"), key=len)
    args = ("grep", "--fixed-strings", "--files-with-matches", "--no-color", "-z", "-f", "-")
    candidates = decode_list(git.run(*args, commit, "--", stdin=line, ok=(0, 1)))
    return any(text in git.run("cat-file", "blob", name) for name in candidates)
