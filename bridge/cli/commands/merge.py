import click

from bridge.api.changes.merge import merge, resolve_conflicts
from bridge.callers.caller import Caller
from bridge.cli.arguments import common_options, handle_argument, wait_options
from bridge.cli.context import caller, wants_wait
from bridge.cli.render import output, turn_results
from bridge.cli.wait_for_turns import wait_and_deliver
from bridge.git.untold import told_after_printing
from bridge.model.errors import Exit
from bridge.model.hints import advise
from bridge.util.formatting import plural


@click.command("merge")
@handle_argument()
@click.option("--close", is_flag=True, help="Then close the handle, and remove its worktree.")
@click.option("--force", is_flag=True, help="Override any refusal but a conflict. It saves first.")
@click.option("--resolve", is_flag=True, help="Instead, give the worker its conflicts as a turn.")
@wait_options
@common_options
def merge_command(
    handle: str, close: bool, force: bool, resolve: bool, wait: bool, wait_for: float, as_json: bool
) -> int:
    """Bring a worktree's work into the project, uncommitted.

    On a conflict it changes nothing. `undo HANDLE --merge` takes it back.

    \b
    Example:
      phanes-bridge merge builder --close
    """
    if resolve and close:
        raise click.UsageError("--resolve merges nothing: give --close to the merge that follows")
    if wants_wait(wait) and not resolve:
        raise click.UsageError("without --resolve there is no turn to wait for")
    who = caller()
    if resolve:
        turn = resolve_conflicts(who, handle, force)
        if wants_wait(wait):
            return wait_and_deliver(who, [turn.ref], wait_for, as_json, single=True)
        return turn_results.accepted([turn], as_json, single=True)
    _merge_and_print(who, handle, close, force, as_json)
    return Exit.OK


@told_after_printing()
def _merge_and_print(who: Caller, handle: str, close: bool, force: bool, as_json: bool) -> None:
    done = merge(who, handle, close, force)
    if as_json:
        output.json(done)
        return
    closed = ", and closed it" if done.closed else ""
    if done.already_merged:
        output.note(f"{done.handle} is merged already{' and is closed' if done.closed else ''}")
    else:
        output.note(f"merged {plural(len(done.changes), 'file')} of {done.handle}{closed}")
    if done.kept:
        output.note(f"your changes stay, though the worker discarded them: {', '.join(done.kept)}")
    if done.skipped:
        output.note(
            f"left in the worktree, being unreadable or not git's: {', '.join(done.skipped)}"
        )
    if done.saved:
        output.note(f"what was there is saved in {done.saved}: {', '.join(done.saved_files)}")
    if done.saved_at_close:
        output.note(f"what only its worktree had is saved in {done.saved_at_close}")
    if close and not done.closed:
        hint = advise("run {}, which saves that work", ["close", done.handle, "--force"])
        output.note(
            f"warning (left_open): {done.handle} stays open, as work is left in its worktree"
        )
        output.note(f"next: {who.project.worded(hint)}")
