"""Refuses the ledger to a process that was forked while another thread had it open.

The child inherits SQLite's record of that thread's locks, but not the thread that would release
them, so the child would wait for ever.
"""

import os

from bridge.model.codes import ErrorCode
from bridge.model.errors import BridgeError

_open: set[object] = set()
_spoiled = False


def opening(owner: object) -> None:
    if _spoiled:
        raise BridgeError(
            ErrorCode.FORKED,
            "this process was forked while another thread was using a Bridge, so it can't use one",
            'start it with multiprocessing\'s "spawn" or "forkserver" method, or use threads',
        )
    _open.add(owner)


def closed(owner: object) -> None:
    _open.discard(owner)


def _after_fork() -> None:
    global _spoiled
    _spoiled = _spoiled or bool(_open)


os.register_at_fork(after_in_child=_after_fork)
