"""The systems on which the bridge can keep its promises."""

import sys

from bridge.model.codes import ErrorCode
from bridge.model.errors import BridgeError


def require_supported() -> None:
    if sys.platform.startswith("win"):
        message = "native Windows is not supported: the bridge needs fork, sessions and flock"
        raise BridgeError(ErrorCode.UNSUPPORTED_SYSTEM, message, "install and run it inside WSL")
