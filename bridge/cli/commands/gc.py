import click

from bridge.cli.arguments import common_options
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.model import parsing
from bridge.setup.gc import prune
from bridge.util.formatting import megabytes, plural


@click.command("gc")
@click.option(
    "--older-than", metavar="T", default="30d", help="Closed at least T ago. Default: 30d."
)
@click.option("--dry-run", is_flag=True, help="List the folders, and remove nothing.")
@common_options
def gc_command(older_than: str, dry_run: bool, as_json: bool) -> None:
    """Remove the files of handles that were closed long ago.

    Their usage totals and published reports stay.

    \b
    Example:
      phanes-bridge gc --older-than 7d --dry-run
    """
    age = parsing.checked("--older-than", older_than, parsing.seconds)
    who = caller()
    removed = prune(who.project, who.env, age, dry_run)
    size = sum(one.bytes for one in removed)
    if as_json:
        output.json({"removed": removed, "bytes": size, "dry_run": dry_run})
        return
    for one in removed:
        output.line(one.path)
    verb = "would remove" if dry_run else "removed"
    output.note(f"{verb} the files of {plural(len(removed), 'closed handle')}, {megabytes(size)}")
