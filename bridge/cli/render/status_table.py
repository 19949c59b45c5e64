"""The table of handles that `status` and `top` show on a terminal."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from bridge.cli.render.terminal import cell, console, text
from bridge.diagnosis.status import HandleStatus
from bridge.model.states import Activity, HandleState
from bridge.util import formatting

_ROOMY = 100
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


def print_status(handles: list[HandleStatus], with_projects: bool) -> None:
    screen = console()
    screen.print(status_table(handles, screen.width, with_projects))


def status_table(
    handles: list[HandleStatus], width: int, with_projects: bool = False, with_tasks: bool = False
) -> RenderableType:
    """Return a row for each handle, with its activity beside it or, on a narrow screen, below."""
    wide, gap = width >= _WIDE, 2 if width >= _ROOMY else 1
    header, *bodies = _table_lines(handles, width - (_ACTIVITY_WIDTH + gap if wide else 0), gap)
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


def _table_lines(handles: list[HandleStatus], width: int, gap: int) -> list[Text]:
    """Lay the table out, and return its lines, so that other lines can go between them."""
    table = Table(box=None, padding=(0, gap, 0, 0), pad_edge=False, header_style="bold")
    for title in _HEADER:
        table.add_column(cell(title), no_wrap=title != "HANDLE")  # so only the name is shortened
    for handle in handles:
        table.add_row(*_cells(handle))
    screen = console()
    return [
        Text.assemble(*((part.text, part.style or "") for part in line), no_wrap=True)
        for line in screen.render_lines(table, screen.options.update_width(width), pad=False)
    ]


def _beside(left: Text, right: Text, gap: int) -> Table:
    """Put two texts side by side. `right` wraps in the room that `left` leaves."""
    grid = Table.grid(padding=(0, gap, 0, 0))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(left, right)
    return grid


def _cells(handle: HandleStatus) -> list[Text]:
    used = f"{formatting.tokens(handle.tokens)}/{formatting.tokens(handle.max_tokens)}"
    return [
        cell(handle.handle, "bold"),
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
