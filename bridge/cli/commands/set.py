from typing import Any

import click

from bridge.api.handles.set import set_options
from bridge.cli.arguments import common_options, handle_argument
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.cli.submit import given_options
from bridge.cli.turn_arguments import WithClaudeFlags, declared_options
from bridge.model.options import SetOptions


@click.command("set", cls=WithClaudeFlags)
@handle_argument()
@declared_options(SetOptions)
@click.option("--drop", metavar="FLAG", multiple=True, help="Take a stored flag or rule away.")
@click.option(
    "--accept", metavar="WHAT", multiple=True, help="Go on with a changed account or agent."
)
@click.option("--no-check", is_flag=True, help="Take its check away.")
@click.option("--unprotect", metavar="PATTERN", multiple=True, help="Take that pattern away.")
@common_options
def set_command(
    handle: str,
    drop: tuple[str, ...],
    accept: tuple[str, ...],
    no_check: bool,
    unprotect: tuple[str, ...],
    as_json: bool,
    **params: Any,
) -> None:
    """Change a worker's permissions, model, effort or limits.

    The change applies the next time that claude starts. A flag after -- replaces the stored flag
    of that name. Denied rules add up: to lift one, give --allow with exactly the same rule.

    \b
    Example:
      phanes-bridge set tester --allow "Bash(npm test)" --max-cost 5
    """
    done = set_options(caller(), handle, given_options(params), drop, accept, no_check, unprotect)
    if as_json:
        output.json(done)
        return
    output.note(f"{done.handle}: {'; '.join(done.changes) or 'nothing changes'}")
    if done.loses_cache:
        output.note("this costs the cached prefix: the next turn pays for its whole context again")
