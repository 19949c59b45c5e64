from typing import Any

import click

from bridge.api.submission import Verb
from bridge.cli.arguments import common_options, wait_options, wants_wait
from bridge.cli.submitting import WithPrompt, submit_turn, turn_options


@click.command(cls=WithPrompt)
@turn_options
@wait_options
@common_options
def resume(wait: bool, **params: Any) -> int:
    """Give a worker its next turn; on a busy one it queues.

    \b
    Example:
      phanes-bridge resume critic "Check the fix" --wait
    """
    return submit_turn(Verb.RESUME, wants_wait(wait), params)
