"""The sections of text that `why` prints, each with its style for a terminal."""

from collections.abc import Iterator

from bridge.diagnosis.why import Diagnosis
from bridge.store.project import Project
from bridge.util.formatting import megabytes

HEADING, PROSE, COMMAND, DETAIL = "bold", "", "cyan", "dim"


def sections(diagnosis: Diagnosis, project: Project) -> Iterator[tuple[str, str, list[str]]]:
    """Yield the title, the style and the lines of each section that is not empty."""
    processes = [
        f"{process.pid:>7} {process.cpu_percent:4.0f}% {megabytes(process.memory_bytes):>10}  "
        f"{'  ' * process.depth}{process.name}{' (suspended)' if process.suspended else ''}"
        for process in diagnosis.processes
    ]
    files = [f"{name:<10} {project.shown(path)}" for name, path in diagnosis.files.items()]
    found = [
        ("Evidence", PROSE, diagnosis.evidence),
        ("Processes (pid, CPU, memory)", PROSE, processes),
        ("End of stderr", PROSE, diagnosis.stderr.splitlines()),
        ("Next", COMMAND, diagnosis.next_steps),
        ("Command line", DETAIL, [diagnosis.command or ""]),
        ("Files", DETAIL, files),
        (
            "To take the session over by hand, once it is stopped",
            DETAIL,
            [diagnosis.take_over or ""],
        ),
    ]
    return ((title, style, lines) for title, style, lines in found if any(lines))
