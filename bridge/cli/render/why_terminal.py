"""A diagnosis on a terminal."""

from rich.console import Console
from rich.padding import Padding

from bridge.cli.render.status_table import ACTIVITY_STYLES
from bridge.cli.render.terminal import text
from bridge.cli.render.why_text import HEADING, PROSE, sections
from bridge.diagnosis.why import Diagnosis
from bridge.store.project import Project


def print_diagnosis(console: Console, diagnosis: Diagnosis, project: Project) -> None:
    colour = ACTIVITY_STYLES.get(diagnosis.activity, "").replace("dim", "")
    console.print(text(diagnosis.summary, f"bold {colour}"))
    for title, style, lines in sections(diagnosis, project):
        console.print(text(f"\n{title}", HEADING))
        for line in lines:
            if style == PROSE:
                console.print(Padding(text(line), (0, 0, 0, 2), expand=False))
            else:  # commands and paths are left whole, to be copied
                console.print(text(f"  {line}", style), soft_wrap=True)
