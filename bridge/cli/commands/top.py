import sys
import time
from contextlib import suppress

import click
from rich.console import Console, Group, RenderableType
from rich.live import Live

from bridge.api.monitor.status import status
from bridge.callers.caller import Caller
from bridge.cli.arguments import all_projects_option, project_option
from bridge.cli.commands.status import status_command
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.cli.render.keyboard import keyboard
from bridge.cli.render.status_table import by_urgency, status_table, tally
from bridge.cli.render.terminal import console, text
from bridge.diagnosis.merged_work import MergedWork
from bridge.model.errors import BridgeError

_REFRESH_S = 1.0
_FRAMES_BETWEEN_GIT = 60  # a worktree that is edited by hand causes no event


@click.command("top")
@all_projects_option
@project_option
def top_command(all_projects: bool) -> None:
    """Watch all workers live, until q or Ctrl-C.

    Piped, it prints `status` once.

    \b
    Example:
      phanes-bridge top
    """
    if not output.is_terminal(sys.stdout):
        click.get_current_context().invoke(status_command, all_projects=all_projects)
        return
    who, screen = caller(), console()
    live = Live(console=screen, auto_refresh=False, screen=True)
    with suppress(KeyboardInterrupt), keyboard() as keys, live:
        while True:
            merged = MergedWork(who.env)
            for _ in range(_FRAMES_BETWEEN_GIT):
                live.update(frame(who, screen, all_projects, merged), refresh=True)
                if b"q" in keys(_REFRESH_S).lower():
                    return


def frame(who: Caller, screen: Console, all_projects: bool, merged: MergedWork) -> RenderableType:
    """Return the fullest view that fits the screen. If none does, the least urgent rows are cut."""
    unreadable: list[BridgeError] = []
    every = unreadable.append if all_projects else None
    handles = by_urgency(status(who, None, all_projects=every, merged=merged))
    where = "all projects" if all_projects else who.project.root
    title = tally(handles) + text(f"  {time.strftime('%H:%M:%S')}  q quits  {where}", "dim")
    title.truncate(screen.width, overflow="ellipsis")
    faults = [text(error.message, "red") for error in unreadable]
    for with_tasks, wrapped in ((True, True), (False, True), (False, False)):
        table = status_table(handles, screen.width, all_projects, with_tasks, wrapped)
        view = Group(title, *faults, table)
        if len(screen.render_lines(view, pad=False)) <= screen.height:
            break
    return view
