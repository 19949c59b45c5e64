import click

from bridge.api.handles.retry import retry
from bridge.cli.arguments import common_options, handle_argument, wait_options
from bridge.cli.context import caller, wants_wait
from bridge.cli.render import output, turn_results
from bridge.cli.wait_for_turns import wait_and_deliver
from bridge.model.parsing import named_or_all


@click.command("retry")
@handle_argument("handles", nargs=-1, metavar="[HANDLE[#N]]...")
@click.option("--all", "every", is_flag=True, help="Every worker whose last turn did not succeed.")
@click.option("--timeout", metavar="T", help="A new time limit for these turns.")
@wait_options
@common_options
def retry_command(
    handles: tuple[str, ...],
    every: bool,
    timeout: str | None,
    wait: bool,
    wait_for: float,
    as_json: bool,
) -> int:
    """Queue a failed or stopped turn again, and those behind it.

    A worker that may have begun is told so, and asked to check what is already done.

    \b
    Example:
      phanes-bridge retry critic --wait
    """
    who = caller()
    turns = retry(who, named_or_all(handles, every), timeout)
    if not turns and not as_json:
        output.note("no turn has failed or been stopped")
    if turns and wants_wait(wait):
        references = [turn.ref for turn in turns]
        return wait_and_deliver(who, references, wait_for, as_json, single=False)
    return turn_results.accepted(turns, as_json, single=False)
