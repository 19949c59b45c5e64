import sys

import click

from bridge.api import views
from bridge.cli import output
from bridge.cli.arguments import caller, common_options, handle_argument
from bridge.diagnosis.status import HandleStatus
from bridge.rules.figures import dollars, tokens


@click.command()
@handle_argument(required=False)
@click.option("--all", "closed", is_flag=True, help="Include closed handles.")
@common_options
def status(handle: str | None, closed: bool, as_json: bool) -> None:
    """Show what each handle is doing, and how near its limits it is.

    \b
    Example:
      phanes-bridge status critic --json
    """
    who = caller()
    handles = views.status(who, handle, closed)
    if as_json:
        output.json({"handles": handles})
    elif not handles:
        output.note(f"no open handles in {who.project.root}")
    elif output.is_terminal(sys.stdout):
        from bridge.cli.status_table import status_table
        from bridge.cli.terminal import console

        screen = console()
        screen.print(status_table(handles, screen.width))
    else:
        output.line("\n".join(map(_line, handles)))


def _line(handle: HandleStatus) -> str:
    retired = f" (retired: {handle.retired})" if handle.retired else ""
    return (
        f"{handle.handle} {handle.state}, generation {handle.generation}{retired}, "
        f"effort {handle.effort}, {tokens(handle.tokens)}/{tokens(handle.max_tokens)} tokens, "
        f"{handle.resumes}/{handle.max_resumes} resumes, "
        f"{dollars(handle.cost_usd, more=bool(handle.unknown_costs))}: {handle.verdict}"
    )
