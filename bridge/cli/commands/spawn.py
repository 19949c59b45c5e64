from typing import Any

import click

from bridge.api.turns.request import Verb
from bridge.cli.arguments import common_options, wait_options
from bridge.cli.submit import submit_turn
from bridge.cli.turn_arguments import WithLaunchOptions, launch_options


@click.command("spawn", cls=WithLaunchOptions)
@launch_options
@wait_options
@common_options
def spawn_command(**params: Any) -> int:
    """Start a new worker on its first turn, and return at once.

    HANDLE is a name that you choose. `wait` prints the answer, and `resume` gives the next turn.

    \b
    Example:
      phanes-bridge spawn critic -f brief.md --disallow Edit --disallow Write
    """
    return submit_turn(Verb.SPAWN, **params)
