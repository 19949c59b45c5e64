"""One run of a check's command, as a supervised process: starting it, and settling it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from bridge.checks import own_code, verdict, written_files
from bridge.checks.failures import failure_of
from bridge.claude.transcript.entries import modified
from bridge.lifecycle import turns
from bridge.model import events
from bridge.model.checks import CheckRun
from bridge.model.codes import ErrorCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import BridgeError
from bridge.model.states import ProcessKind
from bridge.rules.reworks import runs_again
from bridge.store.files import read_text
from bridge.store.layout import process_files
from bridge.store.ledger import Ledger, Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Process, Turn
from bridge.supervision import shell_command, start
from bridge.supervision.finish import record_end
from bridge.supervision.process import age_of
from bridge.supervision.watch import Supervised
from bridge.system import gate
from bridge.tracking.own_worktrees import remove
from bridge.util.formatting import duration
from bridge.util.git_variables import without_repository

_KILLED = (-9, -15, 128 + 9, 128 + 15)  # the shell itself, or the program that it waited for


class ReadyRun(NamedTuple):
    program: start.Program
    before: str | None
    """A snapshot of the files that it will test."""
    warnings: list[TurnWarning]


def prepare(
    ledger: Reader,
    handle: Handle,
    turn: int | None,
    command: str,
    env: Mapping[str, str],
    before: str | None = None,
) -> ReadyRun:
    """Do all that is slow before a run. Raises Refused if it would test the wrong code.

    `before` is a snapshot of the files, if the caller has just taken one.
    """
    cwd, allowed_s = handle.profile.cwd, handle.settings.check_timeout
    variables = own_code.variables(ledger.project, handle, turn, env)
    warnings: list[TurnWarning] = []
    if before is None:
        before, warnings = written_files.snapshot_before(ledger.project, handle)
    program = shell_command.prepare(
        ledger, handle, turn, ProcessKind.CHECK, command, cwd, allowed_s, env
    )
    return ReadyRun(
        program._replace(env=without_repository(program.env) | variables), before, warnings
    )


def hold(tx: Transaction, handle: Handle, ready: ReadyRun) -> tuple[gate.HeldProcess, Process]:
    """Record the run. Its command starts once the caller releases the process."""
    held, process = start.hold(tx, handle, ready.program)
    tx.update(handle, before_check=ready.before)
    tx.log(handle.id, events.Checking(process.pid), process.turn)
    return held, process


class SupervisedCheck(Supervised):
    """A run of the check. If it belongs to a turn, that turn stays running meanwhile."""

    def settle(self, watched: bool) -> None:
        ledger, process = self.ledger, self.process
        exit_code = shell_command.collect(ledger, process).exit_code
        handle = ledger.handle(process.handle_id)
        files = written_files.deal_with(ledger, handle, process)
        with ledger.write() as tx:
            if (ended := record_end(tx, process)) is None:
                return
            run = _run_of(tx, ended, exit_code)._replace(tree=files.tested_tree, after=files.after)
            tx.update(handle, last_check=run, before_check=None)
            tx.log(handle.id, events.Checked(run.passed, run.ending, run.duration_s), ended.turn)
            if ended.turn is None:
                return
            turn = turns.warn(tx, tx.turn(handle.id, ended.turn), *files.warnings)
            _go_on(tx, handle, turn, run, was_stopped=ended.abort == ErrorCode.STOPPED)
        if run.passed:
            remove_worktree_if_closed(ledger, handle, turn)


def remove_worktree_if_closed(ledger: Ledger, handle: Handle, turn: Turn) -> None:
    """Remove the worktree of a handle that has closed because this turn passed."""
    if turns.closes_after(handle, turn) and ledger.fresh(handle).closed_at:
        with suppress(BridgeError, OSError):  # `gc` finds what is left
            remove(ledger, handle, os.environ, force=False)


def _go_on(tx: Transaction, handle: Handle, turn: Turn, run: CheckRun, was_stopped: bool) -> None:
    previous = next((one for one in reversed(turn.checks) if not one.cut_short), None)
    turn = tx.update(turn, checks=(*turn.checks, run), run_s=turn.run_s + run.duration_s)
    if turn.state.ended:
        return
    if was_stopped:
        verdict.end_stopped(tx, turn)
    elif not runs_again(turn.checks):
        failure = failure_of(tx.project, handle, run)
        if failure and previous and previous.command == run.command:
            same = written_files.are_same(tx.project, previous.after, handle.before_check)
            failure = failure._replace(changed_nothing=same)
        verdict.conclude(tx, turn, failure)


def _run_of(ledger: Reader, process: Process, exit_code: int | None) -> CheckRun:
    """Only a command that exited by itself gets an exit code, so every other ending fails."""
    files = process_files(ledger, process)
    last_write = max(map(modified, (files.exit_code, files.stdout)))
    lasted_s = min(max(last_write, process.aborted_at or 0) - process.started_at, age_of(process))
    command = ""
    with suppress(OSError):
        command = read_text(files.stdin)
    run = CheckRun(command, process.folder, None, "", round(max(lasted_s, 0.0), 3))
    if process.abort == ErrorCode.TIMEOUT:
        return run._replace(ending=f"did not end within {duration(process.allowed_s)}")
    if process.abort or exit_code is None:
        ending = "was stopped" if process.abort else "was cut short"
        return run._replace(ending=ending, cut_short=True)
    run = run._replace(killed=exit_code in _KILLED)
    if exit_code < 0:
        return run._replace(ending=f"was killed by signal {-exit_code}")
    return run._replace(exit_code=exit_code, ending=f"exited {exit_code}")
