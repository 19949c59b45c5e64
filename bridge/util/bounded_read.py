"""Reads a user's file without running out of memory, and without waiting on a stray pipe."""

import errno
import os
import stat
from typing import BinaryIO

KIB = 1024
MIB = 1024 * KIB


def read_path(path: str, limit: int, may_be_pipe: bool = False) -> bytes:
    """Return a file's bytes. Raises OSError, also if there are more than `limit`.

    Only a file that the caller named may be a pipe, as `<(command)` is. Any other might never end.
    """
    if not may_be_pipe and not stat.S_ISREG(os.stat(path).st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file", path)
    with open(path, "rb") as file:
        return read_stream(file, limit)


def read_stream(stream: BinaryIO, limit: int) -> bytes:
    """Return the rest of a stream. Raises OSError if that is more than `limit` bytes."""
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise OSError(errno.EFBIG, f"it is over {size_in_words(limit)}")
    return data


def size_in_words(limit: int) -> str:
    return f"{limit // MIB} MiB" if limit >= MIB else f"{limit // KIB} KiB"
