"""The files of a handle, of its turns and of its invocations."""

import os
from typing import NamedTuple

from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Invocation


class InvocationFiles(NamedTuple):
    stdin: str
    stdout: str
    stderr: str
    settings: str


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
        """What the bridge adds to the caller's prompt, if anything."""
        return os.path.join(self.folder, f"turn-{turn}", "postscript.txt")

    def answer(self, turn: int) -> str:
        return os.path.join(self.folder, f"turn-{turn}", "answer.txt")

    def invocation(self, folder: str) -> InvocationFiles:
        names = ("stdin.txt", "stdout.json", "stderr.txt", "settings.json")
        return InvocationFiles(*(os.path.join(self.folder, folder, name) for name in names))

    def report(self, turn: int) -> str:
        return self._published(f"{turn}.json")

    def digest(self, generation: int) -> str:
        return self._published(f"handoff-{generation}.md")

    def _published(self, ending: str) -> str:
        folder = self.project.reports(self.handle.settings.reports_dir)
        return os.path.join(folder, f"{self.handle.name}-{ending}")


def lock_path(project: Project, handle_id: int) -> str:
    return os.path.join(project.locks, f"{handle_id}.lock")


def invocation_files(ledger: Reader, invocation: Invocation) -> InvocationFiles:
    handle = ledger.handle(invocation.handle_id)
    return HandleFiles(ledger.project, handle).invocation(invocation.folder)
