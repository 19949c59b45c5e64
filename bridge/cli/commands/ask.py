from typing import Any

import click

from bridge.api.turns.request import Verb
from bridge.cli.arguments import common_options, max_bytes_option, wait_for_option
from bridge.cli.submit import submit_turn
from bridge.cli.turn_arguments import WithClaudeFlags, launch_options


@click.command("ask", cls=WithClaudeFlags)
@launch_options
@wait_for_option
@max_bytes_option
@common_options
def ask_command(**params: Any) -> int:
    """Spawn or resume a worker, and wait for its answer.

    It is safe to repeat: the same prompt as an undelivered turn joins that turn.

    \b
    Example:
      phanes-bridge ask critic "Review src/auth.py" --effort high
    """
    return submit_turn(Verb.ASK, **params)
