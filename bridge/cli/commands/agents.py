import click

from bridge.cli.arguments import common_options
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.cli.render.findings import print_findings
from bridge.git.untold import told_after_printing
from bridge.phanes import roster
from bridge.setup import agent_checks
from bridge.util.formatting import plural


@click.group()
def agents() -> None:
    """Check the project's agent files.

    \b
    Example:
      phanes-bridge agents check
    """


@agents.command()
@common_options
def check(as_json: bool) -> int:
    """Find the agent files that claude would skip or misread.

    It calls no model, and exits 1 on a fault. A Phanes project is also held to its own rules.

    \b
    Example:
      phanes-bridge agents check
    """
    who = caller()
    findings = list(agent_checks.check(who.project, who.cwd, who.env))
    code = print_findings(findings, as_json)
    if not as_json:
        files = plural(len(roster.agent_files(who.project)), "file")
        output.note(f"{plural(len(findings), 'finding')} in {files}")
    return code


@agents.command()
@click.option("--dry-run", is_flag=True, help="List the files, and change nothing.")
@common_options
@told_after_printing()
def migrate(dry_run: bool, as_json: bool) -> None:
    """For Phanes: give each agent an effort class.

    It turns each `effort:` line into `effort_class: baseline`.

    \b
    Example:
      phanes-bridge agents migrate --dry-run
    """
    changed, saved = roster.migrate(caller().project, dry_run)
    folder = saved.tell() if saved else None
    if as_json:
        output.json({"changed": changed, "dry_run": dry_run, "saved": folder})
        return
    for path in changed:
        output.line(path)
    output.note(f"{'would change' if dry_run else 'changed'} {plural(len(changed), 'file')}")
    if folder:
        output.note(f"the earlier versions are saved in {folder}")
