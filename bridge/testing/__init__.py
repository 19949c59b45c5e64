"""Run the real `claude` binary with no account, against a Messages API that you script."""

from bridge.testing.messages import Reply, Request
from bridge.testing.sandbox import bundled_claude, sandbox_env
from bridge.testing.server import ScriptedAPI

__all__ = ["Reply", "Request", "ScriptedAPI", "bundled_claude", "sandbox_env"]
