"""The systems on which the bridge can keep its promises."""

import sqlite3
import sys

from bridge.model.codes import ErrorCode
from bridge.model.errors import BridgeError


def require_supported() -> None:
    if sys.platform.startswith("win"):
        message = "native Windows is not supported: the bridge needs fork, sessions and flock"
        raise BridgeError(ErrorCode.UNSUPPORTED_SYSTEM, message, "install and run it inside WSL")
    if sqlite3.sqlite_version_info < (3, 35):  # The migrations drop columns.
        message = f"this Python has SQLite {sqlite3.sqlite_version}, and the bridge needs 3.35"
        hint = "install it with a Python that has a newer SQLite, as those from uv and conda do"
        raise BridgeError(ErrorCode.UNSUPPORTED_SYSTEM, message, hint)
