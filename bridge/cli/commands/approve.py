import click

from bridge.cli.approvals import decide_and_show
from bridge.cli.arguments import common_options, handle_argument, wait_options
from bridge.cli.context import caller, wants_wait
from bridge.model.tool_calls import Decision


@click.command("approve")
@handle_argument()
@click.argument("request", metavar="N")
@click.option("--always", is_flag=True, help="Allow this exact call from now on.")
@wait_options
@common_options
def approve_command(
    handle: str, request: str, always: bool, wait: bool, wait_for: float, as_json: bool
) -> int:
    """Let a worker make the tool call that it waits on.

    \b
    Example:
      phanes-bridge approve tester 1 --wait
    """
    bound = wait_for if wants_wait(wait) else None
    return decide_and_show(caller(), handle, request, Decision(True, always=always), bound, as_json)
