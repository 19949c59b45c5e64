import sys
from itertools import groupby

import click

from bridge.api.monitor.status import find_problems, status
from bridge.cli.arguments import all_projects_option, common_options, handle_argument
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.diagnosis.status import HandleStatus
from bridge.model.errors import BridgeError, Exit
from bridge.util.formatting import dollars, duration, tokens


@click.command("status")
@handle_argument(required=False)
@click.option("--all", "closed", is_flag=True, help="Include closed workers.")
@click.option("--check", is_flag=True, help="Say what needs a person, and exit 1 if anything does.")
@all_projects_option
@common_options
def status_command(
    handle: str | None, closed: bool, check: bool, all_projects: bool, as_json: bool
) -> int:
    """Show what each worker is doing, and which ones need you.

    From cron, `--check --all-projects` tells you of any trouble.

    \b
    Example:
      phanes-bridge status
    """
    who, unreadable = caller(), list[BridgeError]()
    every = unreadable.append if all_projects else None
    handles = status(who, handle, closed, every)
    problems = find_problems(who, handle, every) if check else []
    for failure in {failure.message: failure for failure in unreadable}.values():
        output.passed_over(failure)
    if handle and "#" in handle:
        output.note(f"this is the handle as it is now; `why {handle}` describes that turn")
    if as_json:
        output.json({"handles": handles, "problems": problems} if check else {"handles": handles})
    elif check:
        for problem in problems:
            where = f"{problem.project}: " if all_projects else ""
            output.line(f"{where}{problem.text}\n  next: {problem.hint}")
    elif not handles:
        output.note(f"no open handles in {'any project' if all_projects else who.project.root}")
    else:
        _print(handles, all_projects)
    return Exit.FAILED if check and (problems or unreadable) else Exit.OK


def _print(handles: list[HandleStatus], with_projects: bool) -> None:
    if output.is_terminal(sys.stdout):
        from bridge.cli.render.status_table import print_status  # a pipe needs no rich

        print_status(handles, with_projects)
        return
    for project, own in groupby(handles, lambda one: one.project):
        if with_projects:
            output.line(f"{project}:")
        output.line("\n".join(map(_line, own)))


def _line(handle: HandleStatus) -> str:
    retired = f" (retired: {handle.retired})" if handle.retired else ""
    return (
        f"{handle.handle} {handle.shown_state}, generation {handle.generation}{retired}, "
        f"effort {handle.effort}, {tokens(handle.tokens)}/{tokens(handle.max_tokens)} tokens, "
        f"{handle.resumes}/{handle.max_resumes} resumes, "
        f"{duration(handle.elapsed_s)}, "
        f"{dollars(handle.cost_usd, more=handle.cost_partial)}: {handle.details}"
    )
