"""A supervisor for headless Claude Code workers. Start from `Bridge` or `AsyncBridge`.

The names are imported on first use, because the command line imports this package too.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from bridge.version import __version__ as __version__

if TYPE_CHECKING:
    from bridge.client.async_bridge import AsyncBridge as AsyncBridge
    from bridge.client.public import *  # noqa: F403
else:

    def __getattr__(name):
        if name == "__all__":
            return ["AsyncBridge", *import_module("bridge.client.public").__all__]
        # `from bridge import prompts` asks here before it imports the submodule.
        if name[:1].isupper():
            import_module("bridge.system.support").require_supported()
            home = "async_bridge" if name == "AsyncBridge" else "public"
            if found := getattr(import_module(f"bridge.client.{home}"), name, None):
                return found
        raise AttributeError(f"module 'bridge' has no attribute {name!r}")
