import os
import shutil
import sys
from datetime import datetime
from itertools import islice

import click
from rich.cells import cell_len, set_cell_size

from bridge.api.monitor.status import history
from bridge.cli.arguments import all_projects_option, common_options, handle_argument, since_option
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.diagnosis.history import PastTurn
from bridge.model.states import TurnState
from bridge.util.formatting import dollars, plural
from bridge.util.text import inert, one_line

_PIPED_WIDTH = 160
_PAGE = 1000  # turns whose columns line up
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
    width = shutil.get_terminal_size().columns if output.is_terminal(sys.stdout) else _PIPED_WIDTH
    page = list(islice(turns, _PAGE))
    if not page:
        output.note("no such turns")
    while page:
        _print(page, all_projects, width)
        page = list(islice(turns, _PAGE))


def _print(turns: list[PastTurn], with_project: bool, width: int) -> None:
    roots = {turn.project for turn in turns}
    names_differ = len(set(map(os.path.basename, roots))) == len(roots)
    shown = {root: os.path.basename(root) if names_differ else root for root in roots}
    rows = [_facts(turn, f"{shown[turn.project]}/" if with_project else "") for turn in turns]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for turn, row in zip(turns, rows, strict=True):
        cells = [set_cell_size(cell, room) for cell, room in zip(row, widths, strict=True) if room]
        facts = "  ".join(cells) + "  "
        output.line(facts + _fitted(turn.prompt, max(width - cell_len(facts), _LEAST_OF_A_PROMPT)))


def _fitted(prompt: str, room: int) -> str:
    """A character may take two columns of the screen, or be spelled out in more."""
    line = inert(one_line(prompt, room))
    return line if cell_len(line) <= room else set_cell_size(line, room - 1) + "…"


def _facts(turn: PastTurn, project: str) -> list[str]:
    error = turn.error if turn.state is TurnState.FAILED else None
    return [
        datetime.fromisoformat(turn.at).astimezone().strftime("%m-%d %H:%M"),
        f"{project}{turn.handle}#{turn.turn}",
        f"failed ({error.code})" if error else turn.state,
        plural(turn.files_changed, "file") if turn.files_changed else "",
        "$?" if turn.cost_usd is None else dollars(turn.cost_usd, turn.cost_partial),
    ]
