import click

from bridge.api.handles.messages import tell
from bridge.api.turns.wait import Wait
from bridge.cli.arguments import common_options, wait_options
from bridge.cli.context import caller, wants_wait
from bridge.cli.prompt_input import read_prompt
from bridge.cli.render import turn_results
from bridge.cli.turn_arguments import WithPrompt, prompt_arguments
from bridge.cli.wait_for_turns import await_turns
from bridge.model import parsing
from bridge.model.codes import WarningCode


@click.command("tell", cls=WithPrompt)
@prompt_arguments
@wait_options
@common_options
def tell_command(
    handle: str,
    prompt: str | None,
    files: tuple[str, ...],
    wait: bool,
    wait_for: float,
    as_json: bool,
) -> int:
    """Send a worker a message, which it gets at its next step.

    The turn continues. If the worker is idle, or ends first, the message becomes a new turn.

    \b
    Example:
      phanes-bridge tell builder "Leave the public API as it is"
    """
    who = caller()
    parsing.handle_name(handle)  # refuse a bad name before waiting for standard input
    turn, as_turn = tell(who, handle, read_prompt(prompt, files))
    if wants_wait(wait):
        turn_results.print_warnings(turn, only=WarningCode.MESSAGE_WAITS)
        waiting = Wait(who, [turn.ref], fresh=True, follow=not as_turn)
        return await_turns(who, waiting, wait_for, as_json, single=True)
    return turn_results.accepted(
        [turn], as_json, single=True, how=None if as_turn else "gets the message at its next step"
    )
