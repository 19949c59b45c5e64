import os
import shutil
import sys
from datetime import datetime

import click

from bridge.api import views
from bridge.cli import output
from bridge.cli.arguments import (
    all_projects_option,
    caller,
    common_options,
    handle_argument,
    since_option,
)
from bridge.diagnosis.history import PastTurn
from bridge.rules.figures import dollars, plural
from bridge.rules.states import TurnState
from bridge.rules.text import one_line

_PIPED_WIDTH = 160


@click.command()
@handle_argument(required=False)
@since_option
@click.option("--failed", is_flag=True, help="Only the turns that failed.")
@all_projects_option
@common_options
def history(
    handle: str | None, since: str | None, failed: bool, all_projects: bool, as_json: bool
) -> None:
    """List the turns: when, who, what, the outcome and the cost.

    \b
    Example:
      phanes-bridge history --since 12h --all-projects
    """
    turns = views.history(
        caller(), handle, since, failed, output.passed_over if all_projects else None
    )
    if as_json:
        output.json({"turns": turns})
        return
    width = shutil.get_terminal_size().columns if output.is_terminal(sys.stdout) else _PIPED_WIDTH
    count = 0
    for turn in turns:
        output.line(_line(turn, all_projects, width))
        count += 1
    if not count:
        output.note("no such turns")


def _line(turn: PastTurn, with_project: bool, width: int) -> str:
    when = datetime.fromisoformat(turn.at).astimezone().strftime("%m-%d %H:%M")
    who = f"{turn.handle}#{turn.turn}"
    who = f"{os.path.basename(turn.project) + '/' + who:<20}" if with_project else f"{who:<12}"
    failed = turn.error and turn.state is TurnState.FAILED
    outcome = f"failed ({turn.error.code})" if turn.error and failed else turn.state
    files = plural(turn.files_changed, "file") if turn.files_changed else ""
    cost = "$?" if turn.cost_usd is None else dollars(turn.cost_usd, turn.cost_partial)
    facts = f"{when} {who} {outcome:<16} {files:>8} {cost:>8}  "
    return facts + one_line(turn.prompt, max(width - len(facts), 12))
