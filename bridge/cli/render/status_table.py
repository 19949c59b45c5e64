"""Handles on a terminal, for `status` and `top`."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from bridge.cli.render.terminal import text
from bridge.diagnosis.status import HandleStatus
from bridge.model.states import Activity, HandleState
from bridge.util import formatting

_WIDE = 120
_ACTIVITY_WIDTH = 30
_HEADER = ["HANDLE", "STATE", "GEN", "EFFORT", "TOKENS", "RESUMES", "QUIET", "COST"]
_STATE_STYLES: dict[str, str] = {
    "failed": "red",
    "stopped": "yellow",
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
    Activity.LOOPING: "red",
    Activity.SUSPENDED: "red",
    Activity.UNKNOWN: "yellow",
}


def status_table(
    handles: list[HandleStatus], width: int, with_projects: bool = False, with_tasks: bool = False
) -> RenderableType:
    """A row for each handle.

    Its activity is the last column, or on a narrow screen a line below.
    """
    rows = [[text(title, "bold") for title in _HEADER], *map(_cells, handles)]
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    gap = 2 if sum(widths) + 2 * len(widths) <= width else 1
    wide = width >= _WIDE
    room = width - sum(widths[1:]) - gap * len(_HEADER) - (_ACTIVITY_WIDTH if wide else 0)
    widths[0] = max(min(widths[0], room), 8)
    header, *bodies = (_row(cells, widths, gap) for cells in rows)
    lines: list[RenderableType] = [
        _beside(header, text("ACTIVITY", "bold"), gap) if wide else header
    ]
    project = None
    for handle, row in zip(handles, bodies, strict=True):
        if with_projects and handle.project != project:
            lines.append(text(handle.project, "underline"))
        project = handle.project
        doing = text(
            handle.verdict, "red" if handle.error else ACTIVITY_STYLES.get(handle.activity, "")
        )
        lines += (
            [_beside(row, doing, gap)] if wide else [row, _beside(text("  └", "dim"), doing, 1)]
        )
        if with_tasks and (handle.activity is not Activity.IDLE or handle.error):
            task = text(f"    task: {handle.task}", "dim")
            task.truncate(width, overflow="ellipsis")
            lines.append(task)
    return Group(*lines)


def _row(cells: list[Text], widths: list[int], gap: int) -> Text:
    for cell, size in zip(cells, widths, strict=True):
        cell.truncate(size, overflow="ellipsis", pad=True)
    return Text(" " * gap, no_wrap=True, overflow="ellipsis").join(cells)


def _beside(left: Text, right: Text, gap: int) -> Table:
    """`right` wraps in the room that `left` leaves."""
    grid = Table.grid(padding=(0, gap, 0, 0))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(left, right)
    return grid


def _cells(handle: HandleStatus) -> list[Text]:
    used = f"{formatting.tokens(handle.tokens)}/{formatting.tokens(handle.max_tokens)}"
    return [
        text(handle.handle, "bold"),
        text(handle.shown_state, _STATE_STYLES.get(handle.shown_state, "")),
        text(str(handle.generation)),
        text(handle.effort),
        _gauge(handle.tokens, handle.max_tokens, used),
        _gauge(handle.resumes, handle.max_resumes, f"{handle.resumes}/{handle.max_resumes}"),
        text("" if handle.quiet_s is None else formatting.duration(round(handle.quiet_s))),
        text(formatting.dollars(handle.cost_usd, more=handle.cost_partial)),
    ]


def _gauge(used: int, limit: int, label: str, cells: int = 6) -> Text:
    share = min(used / limit, 1.0) if limit else 1.0
    filled = round(share * cells)
    colour = "red" if share >= 1 else "yellow" if share >= 0.75 else "green"
    return Text.assemble(("█" * filled, colour), ("░" * (cells - filled), "dim"), f" {label}")
