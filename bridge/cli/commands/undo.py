import click

from bridge.api import reviewing
from bridge.cli import output
from bridge.cli.arguments import common_options, handle_argument
from bridge.cli.call import caller
from bridge.rules.figures import plural


@click.command()
@handle_argument("reference", metavar="HANDLE[#N]")
@click.option("--force", is_flag=True, help="Also over later edits, or beside another turn.")
@common_options
def undo(reference: str, force: bool, as_json: bool) -> None:
    """Take a turn's changes back; its commits stay.

    It first saves what it overwrites. The worker's next prompt says what was undone.

    \b
    Example:
      phanes-bridge undo builder#2
    """
    done = reviewing.take_back(caller(), reference, force)
    if as_json:
        output.json(done)
        return
    output.note(f"{done.handle}#{done.turn}: {plural(len(done.files), 'file')} taken back")
    if done.in_worktree and done.files:
        output.note("that is in its worktree: anything merged stays in the project until a `merge`")
    if done.saved:
        output.note(f"what was there is saved in {done.saved}")
    if done.skipped:
        output.note(f"left as they are, being too large or not git's: {', '.join(done.skipped)}")
    if done.commits:
        output.note(f"commits stay: it made {done.commits}")
