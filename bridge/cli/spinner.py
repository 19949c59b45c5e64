"""The line that a wait shows on a terminal: the time gone, and what the worker is doing."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from bridge.api.waiting import Wait, doing
from bridge.cli.terminal import console, text
from bridge.rules.figures import duration
from bridge.store.ledger import Ledger

_VERDICT_S = 1.0


@contextmanager
def spinning(ledger: Ledger, wait: Wait) -> Iterator[Callable[[], None]]:
    """Gives the function that draws the next frame. The wait calls it, so no thread is needed."""
    wheel, started = Spinner("dots", style="cyan"), time.monotonic()
    verdict, verdict_at = "", 0.0

    def turn_wheel() -> None:
        nonlocal verdict, verdict_at
        now = time.monotonic()
        if now > verdict_at + _VERDICT_S and (pending := wait.pending()):
            turn, verdict_at = pending[0], now
            more = f" (and {len(pending) - 1} more)" if pending[1:] else ""
            name = ledger.handle(turn.handle_id).name
            verdict = f"{name}#{turn.number}{more}: {doing(ledger, turn)}"
        frame = wheel.render(now)
        assert isinstance(frame, Text)
        line = Text.assemble(
            frame, text(f" {duration(int(now - started))} ", "bold"), text(verdict)
        )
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
