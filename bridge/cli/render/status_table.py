"""The table of handles that `status` and `top` show on a terminal."""

from collections import Counter

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from bridge.cli.render.terminal import beside, cell, console, lines_of, text
from bridge.diagnosis.status import HandleStatus
from bridge.model.states import Activity
from bridge.util import formatting

_ROOMY = 100
_WIDE = 130
_DETAILS_WIDTH = 45
_HEADER = ["HANDLE", "STATE", "TIME", "GEN", "EFFORT", "TOKENS", "RESUMES", "COST"]
_STATE_STYLES = {
    "approval": "bold yellow",
    "looping": "bold red",
    "stalled": "bold red",
    "failed": "red",
    "limited": "yellow",
    "stopped": "yellow",
    "unchanged": "yellow",
    "unmerged": "cyan",
    "running": "green",
    "recycling": "magenta",
    "queued": "",
    "idle": "",
    "closed": "dim",
}
"""The states that are shown, the most urgent first."""
_NEXT_STEPS = {
    "approval": "`why HANDLE` shows the whole call; then `approve` or `deny`",
    "looping": "`tell HANDLE MESSAGE`, or `stop HANDLE`",
    "stalled": "`why HANDLE` shows what it waits for; `stop`, then `retry`",
    "failed": "`why HANDLE` gives the cure; `retry --all` runs them again",
    "stopped": "`why HANDLE` says how to go on; `close HANDLE` gives it up",
    "unchanged": "`result HANDLE` shows its answer; `run FILE --retry` asks again",
    "unmerged": "`diff HANDLE`, then `merge HANDLE`; a task lands by `run`",
}


def print_status(handles: list[HandleStatus], with_projects: bool) -> None:
    screen = console()
    screen.print(status_table(by_urgency(handles), screen.width, with_projects))
    if len(handles) > 1:
        screen.print(Text("\n") + tally(handles))
    shown = {handle.shown_state for handle in handles}
    for state in (state for state in _NEXT_STEPS if state in shown):
        screen.print(text(f"  {state:<11}", _STATE_STYLES[state]) + text(_NEXT_STEPS[state]))


def by_urgency(handles: list[HandleStatus]) -> list[HandleStatus]:
    """Put the handles that need a person first. A project's handles stay together."""
    ranked = sorted(handles, key=lambda one: list(_STATE_STYLES).index(one.shown_state))
    projects = [one.project for one in ranked]
    return sorted(ranked, key=lambda one: projects.index(one.project))


def tally(handles: list[HandleStatus]) -> Text:
    """Return one line with the number of handles, their cost, and how many need a person."""
    counts = Counter(handle.shown_state for handle in handles)
    cost = sum(handle.cost_usd for handle in handles)
    facts = [formatting.plural(len(handles), "handle")]
    if busy := sum(handle.activity is not Activity.IDLE for handle in handles):
        facts.append(f"{busy} busy")
    if needy := sum(counts[state] for state in _NEXT_STEPS):
        facts.append(f"{needy} {'needs' if needy == 1 else 'need'} you")
    facts.append(formatting.dollars(cost, more=any(handle.cost_partial for handle in handles)))
    return text(", ".join(facts), "bold")


def status_table(
    handles: list[HandleStatus],
    width: int,
    with_projects: bool = False,
    with_tasks: bool = False,
    wrapped: bool = True,
) -> RenderableType:
    """Return a row for each handle, with its details beside it or, on a narrow screen, below."""
    wide, gap = width >= _WIDE, 2 if width >= _ROOMY else 1
    header, *bodies = _table_lines(handles, width - (_DETAILS_WIDTH + gap if wide else 0), gap)
    lines: list[RenderableType] = [
        beside(header, text("ACTIVITY", "bold"), gap) if wide else header
    ]
    project = None
    for handle, row in zip(handles, bodies, strict=True):
        if with_projects and handle.project != project:
            lines.append(text(handle.project, "underline"))
        project = handle.project
        at_rest = handle.shown_state in ("idle", "closed") and not handle.denied_calls
        details = (text if wrapped else cell)(handle.details, "dim" if at_rest else "")
        if wide:
            lines.append(beside(row, details, gap))
        elif handle.details == f"turn {handle.turn} done":
            lines.append(row)
        else:
            lines += [row, beside(text("  └", "dim"), details, 1)]
        if with_tasks and not at_rest:
            lines.append(cell(f"    task: {handle.task}", "dim"))
    return Group(*lines)


def _table_lines(handles: list[HandleStatus], width: int, gap: int) -> list[Text]:
    table = Table(box=None, padding=(0, gap, 0, 0), pad_edge=False, header_style="bold")
    for title in _HEADER:
        table.add_column(cell(title), no_wrap=title != "HANDLE")  # so only the name is shortened
    for handle in handles:
        table.add_row(*_cells(handle))
    return lines_of(table, width)


def _cells(handle: HandleStatus) -> list[Text]:
    used = f"{formatting.tokens(handle.tokens)}/{formatting.tokens(handle.max_tokens)}"
    return [
        cell(handle.handle, "bold"),
        text(handle.shown_state, _STATE_STYLES[handle.shown_state]),
        text(formatting.duration(handle.elapsed_s) if handle.elapsed_s else ""),
        text(str(handle.generation)),
        text(handle.effort),
        _gauge(handle.tokens, handle.max_tokens, used),
        _gauge(handle.resumes, handle.max_resumes, f"{handle.resumes}/{handle.max_resumes}"),
        text(formatting.dollars(handle.cost_usd, more=handle.cost_partial)),
    ]


def _gauge(used: int, limit: int, label: str, cells: int = 4) -> Text:
    share = min(used / limit, 1.0) if limit else 1.0
    filled = round(share * cells)
    colour = "red" if share >= 1 else "yellow" if share >= 0.75 else "green"
    return Text.assemble(("█" * filled, colour), ("░" * (cells - filled), "dim"), f" {label}")
