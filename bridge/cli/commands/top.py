import sys
import time
from contextlib import suppress

import click
from rich.console import Group, RenderableType
from rich.live import Live

from bridge.api import views
from bridge.callers.caller import Caller
from bridge.cli import output
from bridge.cli.arguments import caller, project_option
from bridge.cli.commands.status import status
from bridge.cli.status_table import status_table
from bridge.cli.terminal import console, text
from bridge.rules.figures import dollars, plural
from bridge.rules.states import Activity

_REFRESH_S = 1.0


@click.command()
@project_option
def top() -> None:
    """Watch all handles live, until Ctrl-C.

    Piped, it prints `status` once.

    \b
    Example:
      phanes-bridge top
    """
    if not output.is_terminal(sys.stdout):
        click.get_current_context().invoke(status)
        return
    who, screen = caller(), console()
    with suppress(KeyboardInterrupt), Live(console=screen, auto_refresh=False, screen=True) as live:
        while True:
            live.update(frame(who, screen.width), refresh=True)
            time.sleep(_REFRESH_S)


def frame(who: Caller, width: int) -> RenderableType:
    """Busy handles first, since a long list is cut at the foot of the screen."""
    handles = sorted(views.status(who, None), key=lambda h: h.activity is Activity.IDLE)
    busy = sum(handle.activity is not Activity.IDLE for handle in handles)
    cost = dollars(sum(h.cost_usd for h in handles), more=any(h.unknown_costs for h in handles))
    title = text(f"{plural(len(handles), 'handle')}, {busy} busy, {cost}", "bold")
    title += text(f"  {time.strftime('%H:%M:%S')}  Ctrl-C quits  {who.project.root}", "dim")
    title.truncate(width, overflow="ellipsis")
    return Group(title, "", status_table(handles, width))
