"""Printing the diagnosis of `why` on a terminal, in colour."""

from rich.padding import Padding
from rich.text import Text

from bridge.cli.render.terminal import console, text
from bridge.cli.render.why_text import HEADING, PROSE, sections
from bridge.diagnosis.why import Diagnosis
from bridge.model.states import Activity
from bridge.store.project import Project

_COLOURS = {
    Activity.AWAITING_APPROVAL: "yellow",
    Activity.RETRYING_API: "yellow",
    Activity.USAGE_LIMITED: "red",
    Activity.LOOPING: "red",
    Activity.SUSPENDED: "red",
    Activity.UNKNOWN: "yellow",
}
_PROMPT_ROWS = 2


def print_diagnosis(diagnosis: Diagnosis, project: Project, full: bool) -> None:
    """Print the verdict first, and again at the end if the rest has pushed it off the screen."""
    screen = console()
    verdict = text(diagnosis.summary, f"bold {_COLOURS.get(diagnosis.activity, '')}")
    parts: list[Text | Padding] = [verdict]
    for title, style, lines in sections(diagnosis, project, full):
        parts.append(text(f"\n{title}", HEADING))
        for line in lines:
            if style == PROSE:
                parts.append(Padding(text(line), (0, 0, 0, 2), expand=False))
            else:
                parts.append(text(f"  {line}", style))
    if sum(len(screen.render_lines(part)) for part in parts) > screen.height - _PROMPT_ROWS:
        parts += [text(""), verdict]
    for part in parts:
        # Commands and paths are not wrapped, so that they can be copied.
        screen.print(part, soft_wrap=isinstance(part, Text) and part is not verdict)
