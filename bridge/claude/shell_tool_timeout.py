"""How long a command may wait when Claude Code's shell tool runs it."""

import math
from collections.abc import Mapping

_TOOL_LIMIT_S = 120.0
_SPARE_S = 20.0
# A caller's prompt cache lasts five minutes. After a longer call it pays for its whole context.
_WITHIN_THE_CACHE_S = 280.0


def default_wait(env: Mapping[str, str]) -> float:
    """The tool gives up at its limit, and would lose our message with it."""
    if not env.get("CLAUDECODE"):
        return math.inf
    configured = env.get("BASH_DEFAULT_TIMEOUT_MS", "").strip()[:12]
    limit = int(configured) / 1000 if configured.isdecimal() and int(configured) else _TOOL_LIMIT_S
    return min(max(limit - _SPARE_S, limit / 2), _WITHIN_THE_CACHE_S)
