from typing import Any

import click

from bridge.api.turns.request import Verb
from bridge.cli.arguments import common_options, wait_options
from bridge.cli.submit import submit_turn
from bridge.cli.turn_arguments import WithClaudeFlags, launch_options


@click.command("spawn", cls=WithClaudeFlags)
@launch_options
@wait_options
@common_options
def spawn_command(**params: Any) -> int:
    """Start a named worker on its first turn, and return at once.

    The launch options and the flags after -- are stored, and passed again on every resume.

    \b
    Example:
      phanes-bridge spawn critic -f brief.md --effort high -- --disallowedTools Edit Write
    """
    return submit_turn(Verb.SPAWN, **params)
