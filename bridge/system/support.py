"""The systems on which the bridge can keep its promises."""

import sys

from bridge.model.errors import BridgeError


def require_supported() -> None:
    if sys.platform.startswith("win"):
        message = "native Windows is not supported: the bridge needs fork, sessions and flock"
        raise BridgeError("unsupported_system", message, "install and run it inside WSL")
