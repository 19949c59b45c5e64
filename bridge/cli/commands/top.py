import sys
import time
from contextlib import suppress

import click
from rich.console import Group, RenderableType
from rich.live import Live

from bridge.api.monitor.status import status
from bridge.callers.caller import Caller
from bridge.cli.arguments import all_projects_option, project_option
from bridge.cli.commands.status import status_command
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.cli.render.status_table import status_table
from bridge.cli.render.terminal import console, text
from bridge.diagnosis.attention import ALARMING
from bridge.diagnosis.status import HandleStatus
from bridge.model.errors import BridgeError
from bridge.model.states import Activity
from bridge.util.formatting import dollars, plural

_REFRESH_S = 1.0


@click.command("top")
@all_projects_option
@project_option
def top_command(all_projects: bool) -> None:
    """Watch all handles live, until Ctrl-C.

    Piped, it prints `status` once.

    \b
    Example:
      phanes-bridge top
    """
    if not output.is_terminal(sys.stdout):
        click.get_current_context().invoke(status_command, all_projects=all_projects)
        return
    who, screen = caller(), console()
    with suppress(KeyboardInterrupt), Live(console=screen, auto_refresh=False, screen=True) as live:
        while True:
            live.update(frame(who, screen.width, all_projects), refresh=True)
            time.sleep(_REFRESH_S)


def frame(who: Caller, width: int, all_projects: bool) -> RenderableType:
    unreadable: list[BridgeError] = []
    handles = status(who, None, all_projects=unreadable.append if all_projects else None)
    handles = by_urgency(handles)
    busy = sum(handle.activity is not Activity.IDLE for handle in handles)
    cost = dollars(sum(h.cost_usd for h in handles), more=any(h.cost_partial for h in handles))
    where = "all projects" if all_projects else who.project.root
    title = text(f"{plural(len(handles), 'handle')}, {busy} busy, {cost}", "bold")
    title += text(f"  {time.strftime('%H:%M:%S')}  Ctrl-C quits  {where}", "dim")
    title.truncate(width, overflow="ellipsis")
    table = status_table(handles, width, all_projects, with_tasks=True)
    return Group(title, *(text(error.message, "red") for error in unreadable), "", table)


def by_urgency(handles: list[HandleStatus]) -> list[HandleStatus]:
    """Sort the handles that need a person first, because the screen cuts a long list short.

    A project's handles stay together. Quiet time counts in minutes, so that rows don't jump.
    """
    ranked = sorted(handles, key=lambda one: (_urgency(one), -((one.quiet_s or 0) // 60)))
    projects = [one.project for one in ranked]
    return sorted(ranked, key=lambda one: projects.index(one.project))


def _urgency(handle: HandleStatus) -> int:
    if handle.activity in ALARMING:
        return 0
    if handle.error:
        return 1
    return 3 if handle.activity is Activity.IDLE else 2
