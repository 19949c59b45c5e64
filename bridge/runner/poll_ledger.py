"""Waiting for the ledger to change."""

import math
import time
from collections.abc import Callable, Iterator

from bridge.runner.recovery import recover_orphans
from bridge.store.ledger import Ledger

_RECOVER_EVERY_S = 0.5
_PAUSES_A_POLL = 10
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.003, 0.01


def polls(
    ledger: Ledger,
    bound: float,
    pause_s: float | None = None,
    wake: Callable[[], bool] = lambda: False,
    eager: bool = False,
) -> Iterator[None]:
    """Yield at once, after each commit, when `wake` holds and at intervals, for `bound` seconds.

    Meanwhile this does the work of dead and suspended runners, so that their slots come free.
    News comes in bursts, so with `eager` the pauses after it start short, and grow to `pause_s`.
    """
    started = recovered = news_at = time.monotonic()
    while True:
        seen = ledger.revision()
        yield
        now = time.monotonic()
        if now >= started + bound:
            return
        ledger.check_in_place()
        if now >= recovered + _RECOVER_EVERY_S:
            recover_orphans(ledger, enforce=True, patient=False)
            recovered = now
        next_poll = min(now + _PAUSES_A_POLL * (pause_s or _LONGEST_PAUSE_S), started + bound)
        # The longer the wait has lasted, the less a late look matters.
        pause = pause_s or min(max((now - started) / 200, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)
        while time.monotonic() < next_poll and ledger.revision() == seen and not wake():
            quiet_s = time.monotonic() - news_at if eager else math.inf
            time.sleep(min(max(quiet_s / 20, _SHORTEST_PAUSE_S), pause))
        if time.monotonic() < next_poll:
            news_at = time.monotonic()
