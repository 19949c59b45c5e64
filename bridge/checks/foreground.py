"""Runs a handle's check outside any turn, for a command that waits for the outcome."""

import os
from collections.abc import Mapping
from contextlib import suppress

from bridge.checks import run
from bridge.lifecycle import handles
from bridge.model.checks import CheckRun
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.model.hints import advise
from bridge.model.states import ProcessKind
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle, Process
from bridge.supervision.process import tree_of
from bridge.supervision.watch import enforce
from bridge.system import identity

_TICK_S = 0.2
_PAUSE_S = 0.01


def finish_earlier_run(ledger: Ledger, handle: Handle) -> Handle:
    """Wait for a run that another command began, even a killed one. Return the handle after it."""
    if process := run_outside_turn(ledger, handle):
        _wait(ledger, process)
    return ledger.fresh(handle)


def run_outside_turn(ledger: Ledger, handle: Handle) -> Process | None:
    process = ledger.running_process(handle.id)
    is_one = process and process.kind is ProcessKind.CHECK and process.turn is None
    return process if is_one else None


def has_passed(handle: Handle, tree: str) -> bool:
    """True if the handle's newest run was of its present command, on that git tree, and passed.

    A worktree's tree is that of `Opened.take`.
    """
    last = handle.last_check
    return bool(last and last.passed and (last.command, last.tree) == (handle.profile.check, tree))


def start(ledger: Ledger, handle: Handle, env: Mapping[str, str], before: str | None) -> Process:
    """Start the check of an idle handle. The caller must call `look` until it has ended.

    The run is supervised like a turn's: `stop` ends it, what it writes in a worktree is put back,
    and a later command settles it if this process dies. `before` is as for `run.prepare`.
    """
    assert handle.profile.check
    _refuse_if_busy(ledger, handle)
    ready = run.prepare(ledger, handle, None, handle.profile.check, env, before)
    with ledger.write() as tx:
        _refuse_if_busy(ledger, handle)
        held, process = run.hold(tx, tx.fresh(handle), ready)
    held.release()
    return process


def look(ledger: Ledger, process: Process) -> bool:
    """Hold a run to its limits, and settle it if it has exited. True once it has ended.

    Unlike a runner's `watch`, this leaves the other children of a Python caller alone.
    """
    if (process := ledger.fresh(process)).ended_at is None:
        enforce(run.SupervisedCheck(ledger, process))
    if ledger.fresh(process).ended_at is None:
        return False
    with suppress(ChildProcessError):
        os.waitpid(process.pid, os.WNOHANG)
    return True


def run_now(
    ledger: Ledger, handle: Handle, env: Mapping[str, str], before: str | None = None
) -> CheckRun:
    """Run the check of an idle handle, and wait for it. `failure_of` describes the result."""
    process = start(ledger, handle, env, before)
    try:
        _wait(ledger, process)
    except BaseException:
        with ledger.write() as tx:
            handles.abort(tx, process, ErrorCode.STOPPED)
        tree_of(ledger, process).end()
        _wait(ledger, process)
        raise
    last = ledger.fresh(handle).last_check
    if last is None or last.folder != process.folder:  # a newer turn has been checked already
        raise _busy(handle)
    return last


def _wait(ledger: Ledger, process: Process) -> None:
    while not look(ledger, process):
        identity.wait_for_exit(process.identity, _TICK_S, _PAUSE_S)


def _refuse_if_busy(ledger: Ledger, handle: Handle) -> None:
    if ledger.has_queue(handle.id) or ledger.running_process(handle.id):
        raise _busy(handle)


def _busy(handle: Handle) -> Refused:
    hint = advise("run {}, and try again", ["wait", handle.name])
    return Refused(ErrorCode.TURN_UNFINISHED, f"can't check {handle.name} while it is busy", hint)
