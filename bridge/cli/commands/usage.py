import click

from bridge.api.monitor.usage import InvocationUsage, Total, reading_usage
from bridge.cli.arguments import common_options, handle_argument, since_option
from bridge.cli.context import caller
from bridge.cli.render import output
from bridge.model.usage import Usage
from bridge.util.formatting import dollars, plural

_COLUMNS = ["input", "output", "cache write", "cache read", "cost"]


@click.command("usage")
@handle_argument(required=False)
@since_option
@common_options
def usage_command(handle: str | None, since: str | None, as_json: bool) -> None:
    """Show the tokens and the cost of each worker.

    With a name, it lists each run of claude for that worker.

    \b
    Example:
      phanes-bridge usage critic
    """
    with reading_usage(caller(), handle, since) as (total, handles, invocations):
        if as_json:
            output.json(vars(total) | {"handles": handles, "invocations": invocations})
            return
        if handle:
            rows = [
                _row(_label(one), one.usage, dollars(one.cost_usd, one.cost_partial))
                for one in invocations
            ]
        else:
            rows = [_total_row(one.handle, one) for one in handles]
    rows = [["", *_COLUMNS], *rows, _total_row("total", total)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        output.line("  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    if total.unknown_costs:
        output.note(f"+ the cost of {plural(total.unknown_costs, 'invocation')} is not all known")


def _label(invocation: InvocationUsage) -> str:
    what = f"{invocation.handle}#{invocation.turn}" if invocation.turn else "digest"
    outcome = "" if invocation.outcome == "done" else f", {invocation.outcome}"
    what += " rework" if invocation.kind == "rework" else ""
    return f"{what} (gen {invocation.generation}{outcome})"


def _total_row(label: str, total: Total) -> list[str]:
    return _row(label, total.usage, dollars(total.cost_usd, more=total.cost_partial))


def _row(label: str, tokens: Usage, cost: str) -> list[str]:
    return [label, *(f"{count:,}" for count in tokens), cost]
