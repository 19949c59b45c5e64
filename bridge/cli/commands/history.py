import sys
from itertools import islice

import click

from bridge.api.monitor.history import history
from bridge.cli.arguments import all_projects_option, common_options, handle_argument, since_option
from bridge.cli.context import caller
from bridge.cli.render import history_text, output
from bridge.diagnosis.history import Totals
from bridge.util.text import one_line

_PIPED_WIDTH = 160
_PAGE = 1000  # the columns line up within each page of this many turns
_LEAST_OF_A_PROMPT = 5


@click.command("history")
@handle_argument(required=False)
@since_option
@click.option("--failed", is_flag=True, help="Only the turns that failed.")
@all_projects_option
@common_options
def history_command(
    handle: str | None, since: str | None, failed: bool, all_projects: bool, as_json: bool
) -> None:
    """List past turns, with their outcomes and their cost.

    \b
    Example:
      phanes-bridge history --since 12h --all-projects
    """
    totals, every = Totals(), output.passed_over if all_projects else None
    turns = history(caller(), handle, since, failed, every, totals)
    if as_json:
        output.json({"turns": turns, "totals": totals})  # written in this order
        return
    while page := list(islice(turns, _PAGE)):
        _print(list(history_text.rows(page, all_projects)))
    if totals.turns:
        output.line(f"\n{history_text.total(totals)}")
    else:
        output.note("no such turns")


def _print(rows: list[history_text.Row]) -> None:
    if output.is_terminal(sys.stdout):
        from bridge.cli.render.history_table import print_history  # a pipe needs no rich

        print_history(rows)
        return
    widths = [max(map(len, column)) for column in zip(*(row.cells for row in rows), strict=True)]
    for (*cells, prompt), notes, _ in rows:
        facts = "  ".join(map(str.ljust, cells, widths)) + "  "
        line = facts + one_line(prompt, max(_PIPED_WIDTH - len(facts), _LEAST_OF_A_PROMPT))
        output.line("\n    ".join([line, *notes]))
