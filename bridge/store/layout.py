"""The paths of the files of a handle, of its turns and of its invocations."""

import os
from typing import NamedTuple

from bridge.model.states import ProcessKind
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Invocation, Process


class ProcessFiles(NamedTuple):
    stdin: str
    stdout: str
    stderr: str
    descendants: str
    """The descendants that the runner has seen."""
    stopped: str
    """An empty file, which records a stop that the ledger had no room for."""
    exit_code: str
    """Only a shell command has this file."""


class InvocationFiles(NamedTuple):
    stdin: str
    stdout: str
    stderr: str
    settings: str
    progress: str
    """How far the runner has read the transcripts."""


class HandleFiles(NamedTuple):
    project: Project
    handle: Handle

    @property
    def folder(self) -> str:
        return os.path.join(self.project.handles, f"{self.handle.name}-{self.handle.id}")

    @property
    def runner_log(self) -> str:
        return os.path.join(self.folder, "runner.log")

    def prompt(self, turn: int) -> str:
        return os.path.join(self.folder, f"turn-{turn}", "prompt.txt")

    def postscript(self, turn: int) -> str:
        """The text that the bridge adds to the caller's prompt, if there is any."""
        return os.path.join(self.folder, f"turn-{turn}", "postscript.txt")

    def answer(self, turn: int) -> str:
        return os.path.join(self.folder, f"turn-{turn}", "answer.txt")

    def earlier_answers(self, turn: int) -> str:
        """The answers that the turn had given before its newest rework."""
        return os.path.join(self.folder, f"turn-{turn}", "earlier-answers.txt")

    def rework(self, turn: int) -> str:
        """The request of the turn's newest rework."""
        return os.path.join(self.folder, f"turn-{turn}", "rework.txt")

    def data(self, turn: int) -> str:
        """The turn's structured answer, if the handle has a schema."""
        return os.path.join(self.folder, f"turn-{turn}", "data.json")

    def inbox(self, turn: int) -> str:
        """A file that exists while a message waits, so a hook can check without Python."""
        return os.path.join(self.folder, f"turn-{turn}", "inbox")

    def request_lock(self, number: int) -> str:
        """The lock that a hook holds while it waits for that request's decision."""
        return os.path.join(self.folder, f"request-{number}.lock")

    def has_run(self, turn: int) -> bool:
        return os.path.exists(os.path.join(self.folder, f"turn-{turn}", "try-1"))

    def process(self, kind: ProcessKind, folder: str) -> ProcessFiles:
        stdout = "stdout.json" if kind is ProcessKind.CLAUDE else "output.log"
        names = ["stdin.txt", stdout, "stderr.txt", "descendants.json", "stopped", "exit-code"]
        return ProcessFiles(*(os.path.join(self.folder, folder, name) for name in names))

    def invocation(self, folder: str) -> InvocationFiles:
        files = self.process(ProcessKind.CLAUDE, folder)
        settings = os.path.join(self.folder, folder, "settings.json")
        progress = os.path.join(self.folder, folder, "progress.json")
        return InvocationFiles(files.stdin, files.stdout, files.stderr, settings, progress)

    def report(self, turn: int) -> str:
        return self._published(f"{turn}.json")

    def digest(self, generation: int) -> str:
        return self._published(f"handoff-{generation}.md")

    def as_published(self, stored: str | None, expected: str) -> str | None:
        """Return the current path of a file published at `stored`, even after a project move."""
        moved = stored and not stored.startswith(self.project.root + os.sep)
        return expected if moved and os.path.exists(expected) else stored

    def _published(self, ending: str) -> str:
        folder = self.project.reports(self.handle.settings.reports_dir)
        return os.path.join(folder, f"{self.handle.name}-{ending}")


def lock_path(project: Project, handle_id: int) -> str:
    return os.path.join(project.locks, f"{handle_id}.lock")


def run_lock_path(project: Project, name: str) -> str:
    return os.path.join(project.locks, f"run-{name}.lock")


def process_files(ledger: Reader, process: Process) -> ProcessFiles:
    handle = ledger.handle(process.handle_id)
    return HandleFiles(ledger.project, handle).process(process.kind, process.folder)


def invocation_files(ledger: Reader, invocation: Invocation) -> InvocationFiles:
    handle = ledger.handle(invocation.handle_id)
    return HandleFiles(ledger.project, handle).invocation(invocation.folder)


def sending_lock_path(project: Project, event_id: int) -> str:
    return os.path.join(project.locks, f"event-{event_id}.lock")
