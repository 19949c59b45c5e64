import click

from bridge.cli.approvals import decide_and_show
from bridge.cli.arguments import common_options, handle_argument, wait_options
from bridge.cli.context import caller, wants_wait
from bridge.model.tool_calls import Decision


@click.command("deny")
@handle_argument()
@click.argument("request", metavar="N")
@click.option("--reason", metavar="TEXT", help="What the model is told.")
@wait_options
@common_options
def deny_command(
    handle: str, request: str, reason: str | None, wait: bool, wait_for: float, as_json: bool
) -> int:
    """Refuse the tool call that a worker waits on; its turn goes on.

    \b
    Example:
      phanes-bridge deny tester 1 --wait --reason "Run the unit tests only"
    """
    bound = wait_for if wants_wait(wait) else None
    return decide_and_show(
        caller(), handle, request, Decision(False, reason=reason), bound, as_json
    )
