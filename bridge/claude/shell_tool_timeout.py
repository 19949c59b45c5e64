"""Decides how long a command may wait when Claude Code's shell tool runs it."""

import math
from collections.abc import Mapping

_TOOL_LIMIT_S = 120.0
_SPARE_S = 20.0
# A caller's prompt cache expires after five minutes. After a longer wait, the caller would pay for
# its whole context again.
_WITHIN_THE_CACHE_S = 280.0


def default_wait(env: Mapping[str, str]) -> float:
    """Return the seconds to wait by default, which is unlimited outside Claude Code.

    The wait ends before the shell tool's timeout, because the tool would discard the bridge's
    message.
    """
    if not env.get("CLAUDECODE"):
        return math.inf
    configured = env.get("BASH_DEFAULT_TIMEOUT_MS", "").strip()[:12]
    limit = int(configured) / 1000 if configured.isdecimal() and int(configured) else _TOOL_LIMIT_S
    return min(max(limit - _SPARE_S, limit / 2), _WITHIN_THE_CACHE_S)
