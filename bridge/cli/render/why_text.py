"""The sections of text that `why` prints, each with its style for a terminal."""

from typing import NamedTuple

from bridge.diagnosis.why import Diagnosis
from bridge.store.project import Project
from bridge.util.formatting import megabytes

HEADING, PROSE, COMMAND, DETAIL = "bold", "", "cyan", "dim"


class Section(NamedTuple):
    title: str
    style: str
    lines: list[str]


def sections(diagnosis: Diagnosis, project: Project, full: bool = True) -> list[Section]:
    """Return the sections that are not empty. `full` adds those on how the turn was launched."""
    processes = [
        f"{process.pid:>7} {process.cpu_percent:4.0f}% {megabytes(process.memory_bytes):>10}  "
        f"{'  ' * process.depth}{process.name}{' (suspended)' if process.suspended else ''}"
        for process in diagnosis.processes
    ]
    found = [
        Section("Project", PROSE, [diagnosis.project] if diagnosis.project != project.root else []),
        Section("Evidence", PROSE, diagnosis.evidence),
        Section("Processes (pid, CPU, memory)", PROSE, processes),
        Section("End of the tool's output", PROSE, diagnosis.tool_output.splitlines()),
        Section("End of the check's output", PROSE, diagnosis.check_output.splitlines()),
        Section("End of stderr", PROSE, diagnosis.stderr.splitlines()),
        Section("Next", COMMAND, diagnosis.next_steps),
    ]
    if full:
        files = [f"{name:<10} {project.shown(path)}" for name, path in diagnosis.files.items()]
        take_over = "To take the session over by hand, once it is stopped"
        found += [
            Section("Command line", DETAIL, [diagnosis.command or ""]),
            Section("Files", DETAIL, files),
            Section(take_over, DETAIL, [diagnosis.take_over or ""]),
        ]
    return [section for section in found if any(section.lines)]
