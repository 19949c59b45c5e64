import click

from bridge.api.changes.diff import diff
from bridge.cli.arguments import common_options, handle_argument
from bridge.cli.context import caller
from bridge.cli.render import output


@click.command("diff")
@handle_argument("reference", metavar="HANDLE[#N]")
@click.option("--stat", is_flag=True, help="List only the files and their line counts.")
@common_options
def diff_command(reference: str, stat: bool, as_json: bool) -> None:
    """Print what a turn changed, as a patch.

    For a worker with a worktree and no #N, it prints all the unmerged work.

    \b
    Example:
      phanes-bridge diff builder#2 --stat
    """
    found = diff(caller(), reference, stat)
    if as_json:
        output.json(found)
    elif found.changes:
        output.content(found.patch)
    else:
        output.note("no file is changed")
    if found.turn not in (None, 1) and "#" not in reference and not as_json:
        output.note(f"that is {found.handle}#{found.turn} alone, its newest turn")
    if found.skipped and not as_json:
        output.note(f"left out, being too large or not git's: {', '.join(found.skipped)}")
