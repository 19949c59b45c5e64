import click

from bridge.api.handles.close import close
from bridge.cli.arguments import common_options, handle_argument
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.git.untold import told_after_printing
from bridge.model.parsing import named_or_all


@click.command("close")
@handle_argument("handles", nargs=-1, metavar="[HANDLE]...")
@click.option("--all", "every", is_flag=True, help="Close every worker.")
@click.option("--force", is_flag=True, help="Stop unfinished turns, and save unmerged work.")
@common_options
@told_after_printing()
def close_command(handles: tuple[str, ...], every: bool, force: bool, as_json: bool) -> None:
    """Close workers, remove their worktrees, and free their names.

    \b
    Example:
      phanes-bridge close critic builder
    """
    done = close(caller(), named_or_all(handles, every), force)
    if as_json:
        output.json({"closed": done.closed, "kept": done.kept()})
        return
    output.note(f"closed {', '.join(done.closed)}" if done.closed else "you had no open handle")
    for note in done.notes():
        output.note(note)
