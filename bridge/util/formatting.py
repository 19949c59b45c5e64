"""Short forms of times, token counts, costs and sizes, for status lines."""

import time


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes:02}m" if minutes else f"{hours}h"
    if minutes:
        return f"{minutes}m{rest:02}s" if rest and minutes < 10 else f"{minutes}m"
    return f"{seconds:.1f}s" if 0.05 <= seconds < 0.95 else f"{round(max(seconds, 0))}s"


def tokens(count: int) -> str:
    if count >= 1_000_000:
        return f"{count // 100_000 / 10:g}M"
    return f"{count // 1000}k" if count >= 1000 else str(count)


def dollars(cost: float | None, more: bool = False) -> str:
    """Format a cost. `more` adds a `+`, for a total that leaves out unknown costs."""
    if cost is None:
        return "cost unknown"
    return (f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:.2f}") + ("+" if more else "")


def megabytes(size: float) -> str:
    """Format a size. A small one is never shown as 0, since it may be someone's edits."""
    return "under 0.1 MB" if 0 < size < 1e5 else f"{size / 1e6:,.1f} MB"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def iso_utc(timestamp: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(timestamp))
