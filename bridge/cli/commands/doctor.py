import click

from bridge.cli.arguments import common_options
from bridge.cli.context import unchecked_caller
from bridge.cli.render.findings import print_findings
from bridge.setup.doctor import run_checks


@click.command("doctor")
@common_options
def doctor_command(as_json: bool) -> int:
    """Check that claude, the settings and the project are sound.

    It calls no model, and exits 1 on a fault.

    \b
    Example:
      phanes-bridge doctor
    """
    who = unchecked_caller()
    return print_findings(run_checks(who.project, who.cwd, who.env, with_defaults=as_json), as_json)
