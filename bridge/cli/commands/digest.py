import click

from bridge.api.handles.digest import digest
from bridge.cli.arguments import common_options, handle_argument, wait_for_option
from bridge.cli.context import caller
from bridge.cli.render import output


@click.command("digest")
@handle_argument()
@click.option(
    "--generation",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="That session's digest, not the latest.",
)
@wait_for_option
@common_options
def digest_command(handle: str, generation: int | None, wait_for: float, as_json: bool) -> None:
    """Print the summary that a recycled session left.

    If the digest is still being written, it waits.

    \b
    Example:
      phanes-bridge digest critic --generation 1
    """
    found = digest(caller(), handle, generation, wait_for)
    if as_json:
        output.json(found)
        return
    output.content(found.text)
    output.note(
        f"{found.handle} generation {found.generation} retired ({found.reason}); "
        f"digest from the {found.source}"
    )
