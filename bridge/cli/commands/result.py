import click

from bridge.api.turns.deliver import collector
from bridge.cli.arguments import common_options, handle_argument, max_bytes_option, strict_option
from bridge.cli.context import caller, current
from bridge.cli.render import output, turn_results


@click.command("result")
@handle_argument("reference", metavar="HANDLE[#N]")
@click.option("--raw", is_flag=True, help="Print what claude itself printed.")
@max_bytes_option
@strict_option
@common_options
def result_command(reference: str, raw: bool, as_json: bool) -> int:
    """Print a turn's answer again, without waiting.

    \b
    Example:
      phanes-bridge result critic#3
    """
    with collector(caller()) as collecting:
        turn = collecting.current(reference)
        if not raw or not turn.state.ended:
            return turn_results.show(collecting, [turn], as_json, single=True)
        if current().max_bytes is not None or current().strict:
            raise click.UsageError("--raw goes with neither --max-bytes nor --strict")
        printed = collecting.raw(turn.ref)
        if as_json:
            output.json(turn._asdict() | {"raw": printed})
        else:
            output.content(printed)
        collecting.deliver([turn])
        return turn.exit_code
