from typing import Any

import click

from bridge.api.turns.request import Verb
from bridge.cli.arguments import common_options, wait_options
from bridge.cli.submit import submit_turn
from bridge.cli.turn_arguments import WithPrompt, turn_options


@click.command("resume", cls=WithPrompt)
@turn_options
@wait_options
@common_options
def resume_command(**params: Any) -> int:
    """Give a worker its next turn, and return at once.

    If the worker is busy, the turn waits in its queue.

    \b
    Example:
      phanes-bridge resume critic "Check the fix" --wait
    """
    return submit_turn(Verb.RESUME, **params)
