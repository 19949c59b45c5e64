import click

from bridge.api import control
from bridge.cli import output
from bridge.cli.options import caller, common_options, handle_argument


@click.command()
@handle_argument()
@common_options
def recycle(handle: str, as_json: bool) -> None:
    """Retire a worker's session; the next turn starts its successor.

    On a busy handle it takes effect after the current turn.

    \b
    Example:
      phanes-bridge recycle critic && phanes-bridge digest critic
    """
    name, generation, retires = control.recycle(caller(), handle)
    if as_json:
        output.json({"handle": name, "generation": generation, "retires": retires})
    elif retires:
        output.note(f"{name} generation {generation} retires; run `phanes-bridge digest {name}`")
    else:
        output.note(f"{name} has nothing to recycle: its session has not reached the model yet")
