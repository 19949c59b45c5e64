from typing import Any

import click

from bridge.api.turns.request import Verb
from bridge.cli.arguments import common_options, max_bytes_option, wait_for_option
from bridge.cli.submit import submit_turn
from bridge.cli.turn_arguments import WithLaunchOptions, launch_options


@click.command("ask", cls=WithLaunchOptions)
@launch_options
@wait_for_option
@max_bytes_option
@common_options
def ask_command(**params: Any) -> int:
    """Give a worker a prompt, and wait for its answer.

    HANDLE is a name that you choose. A new name starts a worker, and a known name continues its
    conversation. If the command is cut off, repeat it: it then waits for the same turn.

    \b
    Examples:
      phanes-bridge ask critic "Review dates.py" \\
          --disallow Edit --disallow Write
      phanes-bridge ask builder "Fix the bug in dates.py" --worktree \\
          --permission-mode acceptEdits --check "pytest -q"
    """
    return submit_turn(Verb.ASK, **params)
