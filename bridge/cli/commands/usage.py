import click

from bridge.api import accounting
from bridge.cli import output
from bridge.cli.arguments import caller, common_options, handle_argument
from bridge.rules.figures import dollars, plural
from bridge.rules.usage import Usage

_COLUMNS = ["input", "output", "cache write", "cache read", "cost"]


@click.command()
@handle_argument(required=False)
@common_options
def usage(handle: str | None, as_json: bool) -> None:
    """Show tokens and cost: by handle, or for one by invocation.

    \b
    Example:
      phanes-bridge usage critic
    """
    report = accounting.usage(caller(), handle)
    if as_json:
        output.json(report)
        return
    if handle:
        rows = [_row(_label(one), one.usage, dollars(one.cost_usd)) for one in report.invocations]
    else:
        rows = [_total_row(one.handle, one) for one in report.handles]
    rows = [["", *_COLUMNS], *rows, _total_row("total", report)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        output.line("  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    if report.unknown_costs:
        output.note(f"+ the cost of {plural(report.unknown_costs, 'invocation')} is unknown")


def _label(invocation: accounting.InvocationUsage) -> str:
    what = f"{invocation.handle}#{invocation.turn}" if invocation.turn else "digest"
    outcome = "" if invocation.outcome == "done" else f", {invocation.outcome}"
    return f"{what} (gen {invocation.generation}{outcome})"


def _total_row(label: str, total: accounting.Total) -> list[str]:
    return _row(label, total.usage, dollars(total.cost_usd, more=bool(total.unknown_costs)))


def _row(label: str, tokens: Usage, cost: str) -> list[str]:
    return [label, *(f"{count:,}" for count in tokens), cost]
