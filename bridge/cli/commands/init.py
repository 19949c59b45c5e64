import click

from bridge.cli.arguments import common_options
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.setup.init import PERMISSION_RULE, Outcome, install


@click.command("init")
@click.option("--templates", is_flag=True, help="Also install the texts sent to workers, to edit.")
@common_options
def init_command(templates: bool, as_json: bool) -> None:
    """Install a skill that teaches Claude Code these commands.

    Run again, it updates the files that are untouched and keeps those that you changed.

    \b
    Example:
      phanes-bridge init
    """
    files = install(caller().project, templates)
    if as_json:
        output.json({"files": files, "permission_rule": PERMISSION_RULE})
        return
    for file in files:
        why = (
            " (you have changed it; delete it to get ours)" if file.outcome is Outcome.KEPT else ""
        )
        output.line(f"{file.outcome:<10}{file.path}{why}")
    output.line("To let an orchestrator call the bridge unasked, add to .claude/settings.json:")
    output.line(f'  {{"permissions": {{"allow": ["{PERMISSION_RULE}"]}}}}')
