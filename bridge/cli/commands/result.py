import click

from bridge.api.records import raw_result
from bridge.api.waiting import current, deliver
from bridge.cli import delivery, output
from bridge.cli.options import caller, common_options, handle_argument
from bridge.store.ledger import Ledger


@click.command()
@handle_argument("reference", metavar="HANDLE[#N]")
@click.option("--raw", is_flag=True, help="Print what claude itself printed.")
@common_options
def result(reference: str, raw: bool, as_json: bool) -> int:
    """Print a turn's answer again, without waiting.

    \b
    Example:
      phanes-bridge result critic#3
    """
    with Ledger(caller().project) as ledger:
        turn = current(ledger, reference)
        if not raw or not turn.state.ended:
            return delivery.show(ledger, [turn], as_json, single=True)
        printed = raw_result(ledger, turn.ref)
        if as_json:
            output.json(turn._asdict() | {"raw": printed})
        else:
            output.content(printed)
        deliver(ledger, [turn])
        return turn.exit_code
