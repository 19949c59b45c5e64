"""Reserves disk space, so that `stop`, `status` and `gc` still work on a full disk.

SQLite needs a little room even to read. The reserve is several files, because a worker that is
filling the disk may take the room that deleting one of them frees.
"""

import math
import os
from contextlib import suppress

from bridge.model.codes import ErrorCode
from bridge.model.errors import StorageError
from bridge.model.hints import advise
from bridge.store.files import write_new
from bridge.store.project import Project

_PIECES, _PIECE_BYTES = 4, 256 * 1024
_TOO_LITTLE_BYTES = 192 * 1024


def _is_full(project: Project) -> bool:
    return _free_bytes(project) < _TOO_LITTLE_BYTES


def is_short(project: Project) -> bool:
    """True if the disk is full, or would be full with the whole reserve in place."""
    missing = sum(not os.path.exists(piece) for piece in _pieces(project))
    return _free_bytes(project) < _TOO_LITTLE_BYTES + missing * _PIECE_BYTES


def make_room(project: Project) -> None:
    """Delete pieces of the reserve until the disk is no longer full."""
    for piece in _pieces(project):
        if not _is_full(project):
            return
        with suppress(OSError):
            os.unlink(piece)


def check_room(project: Project) -> None:
    """Refuse new work if the disk is full. Otherwise refill the reserve."""
    if is_short(project):
        raise shortage(project)
    for piece in _pieces(project):
        if os.path.isdir(project.state) and not os.path.exists(piece):
            with suppress(OSError):  # Random bytes, since a file system may compress zeros.
                write_new(piece, os.urandom(_PIECE_BYTES))


def shortage(project: Project) -> StorageError:
    message = f"the disk of {project.root} is full"
    hint = advise("free some space; {} may help", ["gc", "--older-than", "0"])
    return StorageError(ErrorCode.DISK_FULL, message, hint)


def _pieces(project: Project) -> list[str]:
    return [os.path.join(project.state, f"reserve-{number}") for number in range(_PIECES)]


def _free_bytes(project: Project) -> float:
    with suppress(OSError):
        disk = os.statvfs(project.state if os.path.isdir(project.state) else project.root)
        free = disk.f_bfree if os.geteuid() == 0 else disk.f_bavail
        if disk.f_blocks:  # Some file systems report no sizes.
            return free * disk.f_frsize
    return math.inf
