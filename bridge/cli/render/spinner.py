"""The spinner that a wait shows on a terminal, with the elapsed time and the worker's activity."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from bridge.api.turns.deliver import Collector
from bridge.api.turns.wait import Wait
from bridge.cli.render.terminal import console, text
from bridge.util.formatting import duration

_PHRASE_S = 1.0
_FIRST_PHRASE_S = 0.3  # the transcript lags, and would show a call that was just denied as running


@contextmanager
def spinning(collecting: Collector, wait: Wait) -> Iterator[Callable[[], None]]:
    """Yield the function that draws the next frame. The wait calls it, so no thread is needed."""
    wheel, started = Spinner("dots", style="cyan"), time.monotonic()
    phrase, phrase_at = "", started + _FIRST_PHRASE_S

    def turn_wheel() -> None:
        nonlocal phrase, phrase_at
        now = time.monotonic()
        if now > phrase_at and wait.pending:
            turn, phrase_at = collecting.first_pending(wait), now + _PHRASE_S
            more = f" (and {len(wait.pending) - 1} more)" if wait.pending[1:] else ""
            phrase = f"{turn.ref}{more}: {turn.verdict or turn.state}"
        frame = wheel.render(now)
        assert isinstance(frame, Text)
        line = Text.assemble(frame, text(f" {duration(int(now - started))} ", "bold"), text(phrase))
        line.truncate(live.console.width - 1, overflow="ellipsis")
        live.update(line, refresh=True)

    with Live(
        console=console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as live:
        yield turn_wheel
