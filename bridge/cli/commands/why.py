import sys

import click

from bridge.api import views
from bridge.cli import output
from bridge.cli.arguments import common_options, handle_argument, unchecked_caller
from bridge.cli.why_text import sections
from bridge.store.space import is_short


@click.command()
@handle_argument(required=False)
@common_options
def why(handle: str | None, as_json: bool) -> None:
    """Explain what a worker is stuck on, and what to run next.

    With no name it covers every busy handle, the longest quiet first.

    \b
    Example:
      phanes-bridge why critic
    """
    who = unchecked_caller()
    found = views.why(who, handle)
    if as_json:
        output.json(found[0] if handle is not None else {"handles": found})
        return
    if not found:
        full = " Its disk is full." if is_short(who.project) else ""
        output.line(f"No handle is busy in {who.project.root}.{full}")
    for diagnosis in found:
        if diagnosis is not found[0]:
            output.line("\n" + "─" * 40 + "\n")
        if output.is_terminal(sys.stdout):
            from bridge.cli.terminal import console
            from bridge.cli.why_view import print_diagnosis

            print_diagnosis(console(), diagnosis, who.project)
        else:
            output.line(diagnosis.summary)
            for title, _, lines in sections(diagnosis, who.project):
                output.line("\n  ".join([f"\n{title}", *lines]))
