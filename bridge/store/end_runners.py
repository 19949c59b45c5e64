"""Ends a project's runners before a migration, since they could not use the new format.

To the rest of the bridge this is a runner's death: `claude` goes on, and the next `wait` or `ask`
adopts it. This code reads a ledger of any earlier format, so it uses literal names.
"""

import os
import sqlite3
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from bridge.model.codes import ErrorCode
from bridge.model.errors import StorageError
from bridge.store import migrations
from bridge.store.project import Project
from bridge.system import locks

_START_S = 3.0
_DEATH_S = 30.0
_POLL_S = 0.02
_HANDLES = """
    SELECT id, name, runner_pid,
        closed_at IS NULL AND id NOT IN (SELECT handle_id FROM invocations WHERE ended_at IS NULL)
    FROM handles
"""


class _Runner(NamedTuple):
    handle: str
    lock: str
    process: psutil.Process | None
    """None if the process can't be identified or signalled from here."""
    before_launch: bool


def end_runners(connection: sqlite3.Connection, project: Project) -> None:
    """Kill every live runner, or refuse and kill none.

    The caller holds the write lock, both before and after, so no runner can record a launch.
    """
    deadline = time.monotonic() + _START_S
    runners = _live_runners(connection, project)
    while unreachable := [runner for runner in runners if runner.process is None]:
        if time.monotonic() > deadline:
            raise _blocked(project, unreachable[0])
        # A runner that has only just started needs the write lock to store its pid.
        connection.execute("ROLLBACK")
        time.sleep(_POLL_S)
        connection.execute("BEGIN IMMEDIATE")
        runners = _live_runners(connection, project)
    for runner in runners:
        _kill(runner)
    deadline = time.monotonic() + _DEATH_S
    for runner in runners:
        while locks.is_held(runner.lock):
            if time.monotonic() > deadline:
                raise _blocked(project, runner)
            time.sleep(_POLL_S)


def _live_runners(connection: sqlite3.Connection, project: Project) -> list[_Runner]:
    """List the runners of an earlier format. There are none once another process has migrated."""
    if migrations.is_current(connection):
        return []
    runners = []
    for handle_id, name, pid, before_launch in connection.execute(_HANDLES).fetchall():
        lock = os.path.join(project.locks, f"{handle_id}.lock")
        if locks.is_held(lock):
            runners.append(_Runner(name, lock, _holder(lock, pid), before_launch))
    return runners


def _holder(lock: str, pid: int | None) -> psutil.Process | None:
    """Return the process with the stored pid, if it has the lock's file open and can be signalled.

    The open file proves that the process is the runner. The pid alone may have been reused, or
    may belong to another container.
    """
    if pid is None:
        return None
    with suppress(psutil.Error, OSError):
        process = psutil.Process(pid)
        if os.path.realpath(lock) in [file.path for file in process.open_files()]:
            process.send_signal(0)
            return process
    return None


def _kill(runner: _Runner) -> None:
    assert runner.process
    doomed = [runner.process]
    if runner.before_launch:
        # A `worktree_setup` that went on would run beside the one that the next runner starts.
        with suppress(psutil.Error):
            doomed += runner.process.children(recursive=True)
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()


def _blocked(project: Project, runner: _Runner) -> StorageError:
    return StorageError(
        ErrorCode.UPGRADE_BLOCKED,
        f"can't upgrade the ledger {project.ledger}: an earlier phanes-bridge is running "
        f"{runner.handle}, and its runner can't be ended from here",
        "run the command again when that work has finished, or as the user and in the container "
        "that started it",
    )
