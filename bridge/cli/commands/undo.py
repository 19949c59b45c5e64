import click

from bridge.api.changes.undo import undo
from bridge.cli.arguments import common_options, handle_argument
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.model.hints import advise
from bridge.util.formatting import plural


@click.command("undo")
@handle_argument("reference", metavar="HANDLE[#N]")
@click.option("--force", is_flag=True, help="Undo even over later edits, or while a turn runs.")
@common_options
def undo_command(reference: str, force: bool, as_json: bool) -> None:
    """Take a turn's changes back; its commits stay.

    It first saves what it overwrites. The worker's next prompt says what was undone.

    \b
    Example:
      phanes-bridge undo builder#2
    """
    who = caller()
    done = undo(who, reference, force)
    if as_json:
        output.json(done)
        return
    output.note(f"{done.handle}#{done.turn}: {plural(len(done.files), 'file')} taken back")
    if not (done.files or done.skipped):
        words = "git saw no change, or it is undone already; {} lists the turns"
        output.note(who.project.worded(advise(words, ["history", done.handle])))
    elif done.files and done.in_worktree:
        words = "that is in its worktree; {} shows what the next merge would do to the project"
        output.note(who.project.worded(advise(words, ["diff", done.handle])))
    if done.saved:
        output.note(f"what was there is saved in {done.saved}")
    if done.skipped:
        output.note(f"left as they are, being too large or not git's: {', '.join(done.skipped)}")
    if done.commits:
        output.note(f"commits stay: it made {done.commits}")
