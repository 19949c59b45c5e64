"""Decides when a generation must retire, so that its handle is recycled."""

from typing import NamedTuple

from bridge.model.states import RetireReason

WINDOW_SHARE = 0.8


class Meter(NamedTuple):
    """How much of its limits a generation has used."""

    tokens: int = 0
    resumes: int = 0
    context_tokens: int | None = None
    context_window: int | None = None
    compacted: bool = False


def retirement_reason(meter: Meter, max_tokens: int, max_resumes: int) -> RetireReason | None:
    """Return why the generation must retire, or None if it may take more work."""
    context, window = meter.context_tokens or 0, meter.context_window
    if meter.tokens > max_tokens:
        return RetireReason.TOKENS
    if meter.resumes >= max_resumes:
        return RetireReason.RESUMES
    if context > max_tokens or (window and context > WINDOW_SHARE * window):
        return RetireReason.CONTEXT
    if meter.compacted:
        return RetireReason.COMPACTED
    return None
