"""Decides whether a turn that met a fault is tried again automatically, and when."""

from bridge.model.endings import Attempts, Fault
from bridge.model.settings import Settings

MAX_LIMIT_WAITS = 5
_MAX_DOUBLINGS = 8


def next_attempt(
    fault: Fault, used: Attempts, settings: Settings, now: float
) -> tuple[float, Attempts] | None:
    """Return when to try the turn again and the updated counts, or None if it must end."""

    def backoff(earlier: int) -> float:
        return settings.retry_delay * (1 << min(earlier, _MAX_DOUBLINGS))

    if fault.session_lost:
        return None if used.moves else (now, used._replace(moves=1))
    if fault.transient and used.retries < settings.retries:
        return now + backoff(used.retries), used._replace(retries=used.retries + 1)
    if fault.resets_at and settings.on_limit == "wait" and used.limit_waits < MAX_LIMIT_WAITS:
        # Wait a little past the reset, since the server's clock may differ from this machine's.
        when = max(fault.resets_at, now) + backoff(used.limit_waits)
        return when, used._replace(limit_waits=used.limit_waits + 1)
    return None
