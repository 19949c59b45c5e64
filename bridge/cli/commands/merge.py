import click

from bridge.api.changes import merge as merging
from bridge.api.changes import resolve as resolving
from bridge.api.turns.deliver import collector
from bridge.api.turns.wait import Wait
from bridge.callers.caller import Caller
from bridge.cli.arguments import common_options, handle_argument, wait_options
from bridge.cli.context import caller, wants_wait
from bridge.cli.render import output, turn_results
from bridge.cli.wait_for_turns import wait_and_deliver, wait_for_results
from bridge.git.untold import told_after_printing
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import Exit
from bridge.model.hints import advise
from bridge.util.formatting import plural


@click.command("merge")
@handle_argument()
@click.option("--close", is_flag=True, help="Then close the worker, and remove its worktree.")
@click.option("--force", is_flag=True, help="Override any refusal but a conflict or a check.")
@click.option("--resolve", is_flag=True, help="Give the worker its conflicts or failed check.")
@click.option("--no-check", is_flag=True, help="Ignore the worker's --check and --protect.")
@wait_options
@common_options
def merge_command(
    handle: str,
    close: bool,
    force: bool,
    resolve: bool,
    no_check: bool,
    wait: bool,
    wait_for: float,
    as_json: bool,
) -> int:
    """Bring a worktree's work into your files, uncommitted.

    On a conflict, or if the merged result fails the worker's check, your files stay as they are.
    `--resolve --wait --close` has the worker fix that, and then merges. `undo HANDLE --merge` takes
    a merge back.

    \b
    Example:
      phanes-bridge merge builder --close
    """
    if resolve and close and not wants_wait(wait):
        raise click.UsageError("--resolve merges only after its turn: give --wait with --close")
    if wants_wait(wait) and not resolve:
        raise click.UsageError("without --resolve there is no turn to wait for")
    who = caller()
    if resolve and close:
        return _resolve_and_merge(who, handle, force, no_check, wait_for, as_json)
    if resolve:
        turn = resolving.resolve(who, handle, force, no_check)
        if wants_wait(wait):
            return wait_and_deliver(who, [turn.ref], wait_for, as_json, single=True)
        return turn_results.accepted([turn], as_json, single=True)
    with told_after_printing():
        done = merging.merge(who, handle, close, force, no_check)
        if as_json:
            output.json(done)
        else:
            _print_merge(who, done, close)
    return Exit.OK


def _resolve_and_merge(
    who: Caller, handle: str, force: bool, no_check: bool, wait_for: float, as_json: bool
) -> int:
    """Merge once the resolving turn is done. If none is needed, the JSON is the last turn's."""
    started, trial = resolving.resolve_if_needed(who, handle, force, no_check)
    with collector(who) as collecting, told_after_printing():
        if started:
            wait = Wait(who, [started.ref], fresh=True)
            turn = wait_for_results(who, collecting, wait, wait_for, as_json)[-1]
            if turn.exit_code is not Exit.OK:
                exit_code = turn_results.show(collecting, [turn], as_json, single=True)
                hint = advise("once it is done, run {}", ["merge", turn.handle, "--close"])
                output.note(f"nothing is merged yet; {who.project.worded(hint)}")
                return exit_code
            if not as_json:
                turn_results.show(collecting, [turn], as_json, single=True)
        done = merging.merge(who, handle, True, force, no_check, trial)
        if as_json:
            turn = collecting.current(started.ref if started else handle)
            turn_results.show(collecting, [turn._replace(merge=done.as_dict())], True, single=True)
        else:
            _print_merge(who, done, close=True)
    return Exit.OK


def _print_merge(who: Caller, done: merging.Merging, close: bool) -> None:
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
    if done.saved_for_check:
        output.note(f"what the test replaced in its worktree is saved in {done.saved_for_check}")
    if done.saved_at_close:
        output.note(f"what only its worktree had is saved in {done.saved_at_close}")
    if close and not done.closed:
        hint = advise("run {}, which saves that work", ["close", done.handle, "--force"])
        message = f"{done.handle} stays open, as work is left in its worktree"
        output.note(TurnWarning(WarningCode.LEFT_OPEN, message).line())
        output.note(f"next: {who.project.worded(hint)}")
