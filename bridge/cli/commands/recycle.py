import click

from bridge.api.handles.recycle import recycle
from bridge.cli.arguments import common_options, handle_argument
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.model.hints import to_run


@click.command("recycle")
@handle_argument()
@common_options
def recycle_command(handle: str, as_json: bool) -> None:
    """Hand a worker's conversation to a fresh session.

    The bridge does this by itself when a session is full. If the worker is busy, the recycle
    follows its current turn.

    \b
    Example:
      phanes-bridge recycle critic && phanes-bridge digest critic
    """
    who = caller()
    name, generation, retires, already = recycle(who, handle)
    if as_json:
        output.json({"handle": name, "generation": generation, "retires": retires})
    elif retires:
        hint = who.project.worded(to_run("digest", name))
        what = "has retired already" if already else "retires"
        output.note(f"{name} generation {generation} {what}; {hint}")
    else:
        output.note(f"{name} has nothing to recycle: its session has not reached the model yet")
