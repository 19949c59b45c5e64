"""Starting a supervised process, in an order that never runs it twice.

One transaction holds the new process and records its identity. The caller releases the process only
after the commit. So a program that runs is always in the ledger, and a runner that dies at any
point leaves either no trace or a process to adopt or settle.
"""

import os
import time
from collections.abc import Mapping
from typing import NamedTuple

from bridge.lifecycle.publishing import secrets_in_settings
from bridge.model.states import ProcessKind
from bridge.rules.masking import mark_of, secret_variables
from bridge.store.config import MARKER_VARIABLE
from bridge.store.files import write_new
from bridge.store.layout import HandleFiles, ProcessFiles
from bridge.store.ledger import Transaction
from bridge.store.project import PROJECT_VARIABLE, Project
from bridge.store.rows import Handle, Process
from bridge.system import gate, namespaces
from bridge.system.tree import adopt_orphans

_MARKS_KEPT = 100


class Program(NamedTuple):
    """What to run. Its files are written already."""

    kind: ProcessKind
    turn: int | None
    folder: str
    """The folder of its files, below the handle's folder."""
    argv: list[str]
    env: dict[str, str]
    """An environment from `with_marker`."""
    cwd: str
    allowed_s: float


def with_marker(env: Mapping[str, str], project: Project) -> dict[str, str]:
    """Add the project and a new marker, by which the process's descendants are recognised."""
    return {**env, MARKER_VARIABLE: os.urandom(16).hex(), PROJECT_VARIABLE: project.root}


def write_streams(files: ProcessFiles, stdin: bytes) -> None:
    """Write the three files of a process's streams.

    They are new files, because the child of an uncommitted start may still hold the old ones.
    """
    write_new(files.stdin, stdin)
    write_new(files.stdout, b"")
    write_new(files.stderr, b"")


def hold(tx: Transaction, handle: Handle, program: Program) -> tuple[gate.HeldProcess, Process]:
    """Create and record the process. It runs its program once the caller releases it."""
    files = HandleFiles(tx.project, handle).process(program.kind, program.folder)
    streams = gate.Streams(files.stdin, files.stdout, files.stderr)
    if handle.runner_pid == os.getpid():  # The check of a merge starts in the user's own program.
        adopt_orphans()
    held = gate.hold(program.argv, program.env, program.cwd, streams)
    process = Process(
        handle_id=handle.id,
        kind=program.kind,
        turn=program.turn,
        folder=program.folder,
        marker=program.env[MARKER_VARIABLE],
        pid=held.process.pid,
        boot=held.process.boot,
        born=held.process.started,
        namespace=namespaces.pid_namespace(),
        started_at=time.time(),
        clock_at=namespaces.steady_clock(),
        allowed_s=program.allowed_s,
    )
    secrets = [*secrets_in_settings(handle), *secret_variables(program.env)]
    marks = dict.fromkeys([*handle.secret_marks, *map(mark_of, secrets)])
    tx.update(handle, secret_marks=tuple(marks)[-_MARKS_KEPT:])
    return held, tx.insert(process)
