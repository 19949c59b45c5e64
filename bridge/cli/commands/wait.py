import click

from bridge.api.turns.wait import Wait
from bridge.cli.arguments import (
    common_options,
    handle_argument,
    max_bytes_option,
    strict_option,
    wait_for_option,
)
from bridge.cli.context import caller
from bridge.cli.wait_for_turns import await_turns


@click.command("wait")
@handle_argument("turns", nargs=-1, metavar="[HANDLE[#N]]...")
@click.option("--any", "first", is_flag=True, help="Return when the first one ends.")
@wait_for_option
@max_bytes_option
@strict_option
@common_options
def wait_command(turns: tuple[str, ...], first: bool, wait_for: float, as_json: bool) -> int:
    """Wait for turns to end, and print their answers.

    A worker's name stands for its newest turn. With no name, it waits for every turn whose ending
    has not been printed yet.

    \b
    Example:
      phanes-bridge wait critic builder#2 --wait-for 10m
    """
    who = caller()
    return await_turns(who, Wait(who, turns, first=first), wait_for, as_json, single=False)
