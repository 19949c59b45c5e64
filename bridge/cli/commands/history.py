import os
import sys
from datetime import datetime
from itertools import compress, islice

import click

from bridge.api.monitor.history import history
from bridge.cli.arguments import all_projects_option, common_options, handle_argument, since_option
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.diagnosis.history import PastTurn
from bridge.model.states import TurnState
from bridge.util.formatting import dollars, plural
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
    """List the turns: when, who, what, the outcome and the cost.

    \b
    Example:
      phanes-bridge history --since 12h --all-projects
    """
    turns = history(caller(), handle, since, failed, output.passed_over if all_projects else None)
    if as_json:
        output.json({"turns": turns})
        return
    page = list(islice(turns, _PAGE))
    if not page:
        output.note("no such turns")
    while page:
        _print(_rows(page, all_projects))
        page = list(islice(turns, _PAGE))


def _print(rows: list[list[str]]) -> None:
    if output.is_terminal(sys.stdout):
        from bridge.cli.render.history_table import print_history  # a pipe needs no rich

        print_history(rows)
        return
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *cells, prompt in rows:
        facts = "  ".join(map(str.ljust, cells, widths)) + "  "
        output.line(facts + one_line(prompt, max(_PIPED_WIDTH - len(facts), _LEAST_OF_A_PROMPT)))


def _rows(turns: list[PastTurn], with_project: bool) -> list[list[str]]:
    """Return the cells of each turn, its prompt last. A column that is all empty is left out."""
    roots = {turn.project for turn in turns}
    names_differ = len(set(map(os.path.basename, roots))) == len(roots)
    shown = {root: os.path.basename(root) if names_differ else root for root in roots}
    rows = [_facts(turn, f"{shown[turn.project]}/" if with_project else "") for turn in turns]
    filled = [any(column) for column in zip(*rows, strict=True)]
    return [
        [*compress(row, filled), " ".join(turn.prompt.split())]
        for turn, row in zip(turns, rows, strict=True)
    ]


def _facts(turn: PastTurn, project: str) -> list[str]:
    error = turn.error if turn.state is TurnState.FAILED else None
    return [
        datetime.fromisoformat(turn.at).astimezone().strftime("%m-%d %H:%M"),
        f"{project}{turn.handle}#{turn.turn}",
        f"failed ({error.code})" if error else turn.state,
        plural(turn.files_changed, "file") if turn.files_changed else "",
        "$?" if turn.cost_usd is None else dollars(turn.cost_usd, turn.cost_partial),
    ]
