"""Handles on a terminal, for `status` and `top`."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from bridge.cli.terminal import text
from bridge.diagnosis.status import HandleStatus
from bridge.rules import figures
from bridge.rules.states import Activity, HandleState

_WIDE = 120
_VERDICT_WIDTH = 30
_STATE_STYLES = {
    HandleState.RUNNING: "green",
    HandleState.QUEUED: "yellow",
    HandleState.RECYCLING: "magenta",
    HandleState.CLOSED: "dim",
}
ACTIVITY_STYLES = {
    Activity.IDLE: "dim",
    Activity.AWAITING_APPROVAL: "bold yellow",
    Activity.RETRYING_API: "yellow",
    Activity.USAGE_LIMITED: "red",
    Activity.SUSPENDED: "red",
    Activity.UNKNOWN: "yellow",
}


def status_table(handles: list[HandleStatus], width: int) -> RenderableType:
    """A row for each handle. Its verdict is the last column, or on a narrow screen a line below."""
    header = ["HANDLE", "STATE", "GEN", "EFFORT", "TOKENS", "RESUMES", "QUIET", "COST"]
    rows = [[text(title, "bold") for title in header], *map(_cells, handles)]
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    gap = 2 if sum(widths) + 2 * len(widths) <= width else 1
    room = width - sum(widths[1:]) - gap * len(header) - (_VERDICT_WIDTH if width >= _WIDE else 0)
    widths[0] = max(min(widths[0], room), 8)
    verdicts = [text("ACTIVITY", "bold")] + [
        text(handle.verdict, ACTIVITY_STYLES.get(handle.activity, "")) for handle in handles
    ]
    lines: list[RenderableType] = []
    for number, (cells, verdict) in enumerate(zip(rows, verdicts, strict=True)):
        for cell, size in zip(cells, widths, strict=True):
            cell.truncate(size, overflow="ellipsis", pad=True)
        row = Text(" " * gap, no_wrap=True, overflow="ellipsis").join(cells)
        if width >= _WIDE:
            lines.append(_beside(row, verdict, gap))
        else:
            lines += [row, _beside(text("  └", "dim"), verdict, 1)] if number else [row]
    return Group(*lines)


def _beside(left: Text, right: Text, gap: int) -> Table:
    """`right` wraps in the room that `left` leaves."""
    grid = Table.grid(padding=(0, gap, 0, 0))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(left, right)
    return grid


def _cells(handle: HandleStatus) -> list[Text]:
    used = f"{figures.tokens(handle.tokens)}/{figures.tokens(handle.max_tokens)}"
    return [
        text(handle.handle, "bold"),
        text(handle.state, _STATE_STYLES.get(handle.state, "")),
        text(str(handle.generation)),
        text(handle.effort),
        _gauge(handle.tokens, handle.max_tokens, used),
        _gauge(handle.resumes, handle.max_resumes, f"{handle.resumes}/{handle.max_resumes}"),
        text("" if handle.quiet_s is None else figures.duration(round(handle.quiet_s))),
        text(figures.dollars(handle.cost_usd, more=bool(handle.unknown_costs))),
    ]


def _gauge(used: int, limit: int, label: str, cells: int = 6) -> Text:
    share = min(used / limit, 1.0) if limit else 1.0
    filled = round(share * cells)
    colour = "red" if share >= 1 else "yellow" if share >= 0.75 else "green"
    return Text.assemble(("█" * filled, colour), ("░" * (cells - filled), "dim"), f" {label}")
