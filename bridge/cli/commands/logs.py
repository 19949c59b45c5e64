import time
from contextlib import suppress

import click

from bridge.api import views
from bridge.cli import output
from bridge.cli.arguments import caller, common_options, handle_argument, wait_for_option
from bridge.rules.figures import iso_utc


@click.command()
@handle_argument()
@click.option("-f", "--follow", is_flag=True, help="Go on until the handle has no more work.")
@wait_for_option
@common_options
def logs(handle: str, follow: bool, wait_for: float, as_json: bool) -> None:
    """Show one timeline of the bridge's events and the worker's.

    \b
    Example:
      phanes-bridge logs critic --follow
    """
    events, day = [], ""
    with suppress(KeyboardInterrupt):
        for line in views.timeline(caller(), handle, wait_for if follow else 0.0):
            if as_json:
                events.append(line._asdict() | {"at": iso_utc(line.at)})
                continue
            moment = time.localtime(line.at)
            today = time.strftime("%Y-%m-%d %Z", moment)
            if today != day:
                output.line(today)
                day = today
            clock = time.strftime("%H:%M:%S", moment)
            output.line(f"{clock} {line.source:<8} {line.kind:<11} {line.text}")
    if as_json:
        output.json({"handle": handle.lower(), "events": events})
