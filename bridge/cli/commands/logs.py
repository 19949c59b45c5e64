import time
from collections.abc import Iterator
from contextlib import suppress

import click

from bridge.api.monitor.logs import LogFollower
from bridge.cli.arguments import common_options, handle_argument, since_option, wait_for_option
from bridge.cli.context import caller, wants_wait
from bridge.cli.render import output
from bridge.diagnosis.timeline import Line


@click.command("logs")
@handle_argument(required=False, metavar="[HANDLE[#N]]")
@click.option("-f", "--follow", is_flag=True, help="Go on until the worker has no more work.")
@click.option("-n", "last", metavar="N", help="Only the last N lines.")
@since_option
@wait_for_option
@common_options
def logs_command(
    handle: str | None,
    follow: bool,
    last: str | None,
    since: str | None,
    wait_for: float,
    as_json: bool,
) -> None:
    """Show a worker's prompts, tool calls and events, in order.

    With no name, it shows the bridge's events for every worker. With --follow, --json prints one
    object on each line.

    \b
    Example:
      phanes-bridge logs critic -n 20 --follow
    """
    follow = wants_wait(follow)
    lines = LogFollower(caller(), handle, last, since).lines(wait_for if follow else 0.0)
    with suppress(KeyboardInterrupt):
        if not as_json:
            _print(lines, named=handle is not None)
        elif follow:
            for line in lines:
                output.json(line.entry)
        else:
            output.json(
                {"handle": handle and handle.lower(), "events": (one.entry for one in lines)}
            )


def _print(lines: Iterator[Line], named: bool) -> None:
    day = ""
    for at, entry in lines:
        moment = time.localtime(at)
        today = time.strftime("%Y-%m-%d %Z", moment)
        if today != day:
            output.line(today)
            day = today
        who = entry.source if named else entry.handle
        text = " ".join(entry.text.splitlines())
        output.line(f"{time.strftime('%H:%M:%S', moment)} {who:<8} {entry.kind:<11} {text}")
