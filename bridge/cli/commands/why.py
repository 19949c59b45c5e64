import sys

import click

from bridge.api.monitor.why import why
from bridge.cli.arguments import common_options, handle_argument
from bridge.cli.context import unchecked_caller
from bridge.cli.render import output
from bridge.cli.render.why_text import sections
from bridge.diagnosis.why import Diagnosis
from bridge.store.disk_full import is_short


@click.command("why")
@handle_argument(required=False, metavar="[HANDLE[#N]|PID|SESSION]")
@click.option("--brief", is_flag=True, help="Only the verdict and the next step.")
@click.option("--full", is_flag=True, help="On a terminal, add the command line and the files.")
@common_options
def why_command(handle: str | None, brief: bool, full: bool, as_json: bool) -> None:
    """Explain what a worker is stuck on, and what to run next.

    With no name, it covers every busy worker and every failure that nobody has collected. Given a
    pid or a session id that `ps` shows, it finds the worker in any project.

    \b
    Example:
      phanes-bridge why builder
    """
    who = unchecked_caller()
    found = why(who, handle)
    if as_json:
        shown = [_in_brief(one) if brief else vars(one) for one in found]
        output.json(shown[0] if handle is not None else {"handles": shown})
        return
    if not found:
        disk = " Its disk is full." if is_short(who.project) else ""
        output.line(f"No handle is busy in {who.project.root}.{disk}")
    for diagnosis in found:
        if brief:
            output.line(f"{diagnosis.summary}\nnext: {diagnosis.next_steps[0]}")
            continue
        if diagnosis is not found[0]:
            output.line("\n" + "─" * 40 + "\n")
        if output.is_terminal(sys.stdout):
            from bridge.cli.render.why_terminal import print_diagnosis  # a pipe needs no rich

            print_diagnosis(diagnosis, who.project, full)
        else:
            output.line(diagnosis.summary)
            for title, _, lines in sections(diagnosis, who.project):
                output.line("\n  ".join([f"\n{title}", *lines]))


def _in_brief(diagnosis: Diagnosis) -> dict[str, object]:
    kept = {key: getattr(diagnosis, key) for key in ("handle", "activity", "summary")}
    return kept | {"next_steps": diagnosis.next_steps[:1]}
