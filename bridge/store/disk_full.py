"""Keeping the means to stop, look and clean up on a disk that is full.

SQLite needs a little room even to read, so some is held in reserve, in pieces: a worker that is
filling the disk may take what one piece frees.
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
    """Whether the disk is full, or would be but for the reserve that has been given up."""
    missing = sum(not os.path.exists(piece) for piece in _pieces(project))
    return _free_bytes(project) < _TOO_LITTLE_BYTES + missing * _PIECE_BYTES


def make_room(project: Project) -> None:
    for piece in _pieces(project):
        if not _is_full(project):
            return
        with suppress(OSError):
            os.unlink(piece)


def check_room(project: Project) -> None:
    """Before new work: refuse it on a full disk, or else fill the reserve."""
    if is_short(project):
        raise shortage(project)
    for piece in _pieces(project):
        if os.path.isdir(project.state) and not os.path.exists(piece):
            with suppress(OSError):  # it is random, since a file system may compress zeros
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
        if disk.f_blocks:  # some file systems give no figures
            return free * disk.f_frsize
    return math.inf
