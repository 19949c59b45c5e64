import click

from bridge.api.handles.stop import stop
from bridge.api.turns.deliver import collector
from bridge.cli.arguments import common_options, handle_argument
from bridge.cli.context import unchecked_caller
from bridge.cli.render import output, turn_results
from bridge.model.parsing import named_or_all


@click.command("stop")
@handle_argument("handles", nargs=-1, metavar="[HANDLE[#N]]...")
@click.option("--all", "every", is_flag=True, help="Stop every worker.")
@click.option("--reason", metavar="TEXT", help="The reason, for whoever waits for the turn.")
@common_options
def stop_command(handles: tuple[str, ...], every: bool, reason: str | None, as_json: bool) -> None:
    """End a worker's turns, and every process that they started.

    The worker stays open: `retry` or `resume` goes on from there. HANDLE#N takes one queued turn
    out.

    \b
    Example:
      phanes-bridge stop critic
    """
    who = unchecked_caller()
    turns = stop(who, named_or_all(handles, every), reason)
    with collector(who) as collecting:
        turn_results.show(collecting, turns, as_json, single=False)
    if not turns and not as_json:
        output.note("no turn was unfinished")
