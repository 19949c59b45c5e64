"""Printing the diagnosis of `why` on a terminal, in colour."""

from rich.padding import Padding

from bridge.cli.render.status_table import ACTIVITY_STYLES
from bridge.cli.render.terminal import console, text
from bridge.cli.render.why_text import HEADING, PROSE, sections
from bridge.diagnosis.why import Diagnosis
from bridge.store.project import Project


def print_diagnosis(diagnosis: Diagnosis, project: Project) -> None:
    screen = console()
    colour = ACTIVITY_STYLES.get(diagnosis.activity, "").replace("dim", "")
    screen.print(text(diagnosis.summary, f"bold {colour}"))
    for title, style, lines in sections(diagnosis, project):
        screen.print(text(f"\n{title}", HEADING))
        for line in lines:
            if style == PROSE:
                screen.print(Padding(text(line), (0, 0, 0, 2), expand=False))
            else:  # commands and paths are not wrapped, so that they can be copied
                screen.print(text(f"  {line}", style), soft_wrap=True)
