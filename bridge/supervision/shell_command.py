"""A user's shell command as a supervised process: preparing it, and reading how it ended."""

import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from bridge.model.codes import ErrorCode
from bridge.model.states import ProcessKind
from bridge.rules.masking import mask
from bridge.store.files import read_end, read_text
from bridge.store.layout import HandleFiles, process_files
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Process
from bridge.supervision.finish import may_keep_descendants, remove_secrets
from bridge.supervision.process import tree_of
from bridge.supervision.start import Program, with_marker, write_streams
from bridge.system import shell
from bridge.util.formatting import duration


class Outcome(NamedTuple):
    exit_code: int | None
    """None if the command was killed or never started."""
    output: str
    """The end of its output, with secrets masked."""

    def describe(self, process: Process) -> str:
        if process.abort == ErrorCode.TIMEOUT:
            return f"it did not end within {duration(process.allowed_s)}"
        if self.exit_code is None:
            return f"it was cut short: {' '.join(self.output.split())[-300:]}".removesuffix(": ")
        return f"it {shell.describe_exit(self.exit_code, self.output)}"


def prepare(
    ledger: Reader,
    handle: Handle,
    turn: int | None,
    kind: ProcessKind,
    command: str,
    cwd: str,
    allowed_s: float,
    env: Mapping[str, str] = os.environ,
) -> Program:
    """Write the files for one run of the command, in a new folder."""
    own = HandleFiles(ledger.project, handle)
    parent = f"turn-{turn}/" if turn else ""
    folders = (f"{parent}{kind}-{number}" for number in count(1))
    folder = next(one for one in folders if not os.path.exists(os.path.join(own.folder, one)))
    files = own.process(kind, folder)
    write_streams(files, os.fsencode(command))
    argv = shell.monitor_command(files.stdout, files.exit_code)
    env = with_marker(env, ledger.project)
    return Program(kind, turn, folder, argv, env, cwd, allowed_s)


def collect(ledger: Reader, process: Process) -> Outcome:
    """End what the exited command has left running, and read its outcome from its files."""
    handle, files = ledger.handle(process.handle_id), process_files(ledger, process)
    exit_code = None
    with suppress(OSError, ValueError):
        exit_code = int(read_text(files.exit_code))
    if exit_code != 0 or not may_keep_descendants(ledger, process):
        tree_of(ledger, process).end()
    remove_secrets(files.stdout, handle)
    output = f"{read_end(files.stdout)}\n{read_end(files.stderr)}".strip()
    secrets = handle.secrets(os.environ)
    return Outcome(exit_code, mask(output, secrets))
