import click

from bridge.api.changes.undo import undo, undo_merge
from bridge.cli.arguments import common_options, handle_argument
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.git.untold import told_after_printing
from bridge.model.hints import advise
from bridge.util.formatting import plural


@click.command("undo")
@handle_argument("reference", metavar="HANDLE[#N]")
@click.option("--merge", is_flag=True, help="Take back the worker's last merge instead.")
@click.option("--force", is_flag=True, help="Save and overwrite later edits, or undo a part.")
@common_options
@told_after_printing()
def undo_command(reference: str, merge: bool, force: bool, as_json: bool) -> None:
    """Take a turn's changes back; its commits stay.

    It first saves what it overwrites. The worker's next prompt says what was undone.

    \b
    Example:
      phanes-bridge undo builder#2
    """
    who = caller()
    done = (undo_merge if merge else undo)(who, reference, force)
    if as_json:
        output.json(done)
        return
    what = f"the merge of {done.handle}" if merge else f"{done.handle}#{done.turn}"
    names = f": {', '.join(done.files)}" if done.files else ""
    output.note(f"{what}: {plural(len(done.files), 'file')} taken back{names}")
    if done.patch:
        output.note(f"its worktree is gone, so the work is kept as {done.patch}")
    elif merge:
        output.note(who.project.worded(advise("{} shows the unmerged work", ["diff", done.handle])))
    elif not (done.files or done.skipped or done.others):
        words = "git saw no change, or it is undone already; {} lists the turns"
        output.note(who.project.worded(advise(words, ["history", done.handle])))
    elif done.files and done.in_worktree:
        words = "that is in its worktree; {} shows what the next merge would do to the project"
        output.note(who.project.worded(advise(words, ["diff", done.handle])))
    if done.saved:
        output.note(f"what was there is saved in {done.saved}")
    if done.skipped:
        output.note(f"left as they are, since git has no record of them: {', '.join(done.skipped)}")
    if done.others:
        output.note(f"left alone, since the turn didn't write them: {', '.join(done.others)}")
    if done.commits:
        output.note(f"commits stay: it made {done.commits}")
