"""Settling an invocation, which means recording its outcome after its process has exited.

Any process may do this, and several may try at once. The files are read outside the transaction,
and only the first to commit counts.
"""

import json
import os
from contextlib import suppress

from bridge.invocation import file_changes
from bridge.invocation.read_outcome import Outcome, read_outcome
from bridge.invocation.record_outcome import record_outcome
from bridge.model.checks import Stage
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.model.errors import BridgeError
from bridge.model.states import Job
from bridge.store.disk_full import make_room
from bridge.store.faults import file_fault
from bridge.store.files import read_text
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Invocation, Process, Turn
from bridge.supervision.finish import may_keep_descendants, record_end, remove_secrets
from bridge.supervision.process import age_of, on_this_boot, tree_of
from bridge.tracking.own_worktrees import remove
from bridge.util.atomic_write import write_whole


def settle(ledger: Ledger, invocation: Invocation, watched: bool) -> None:
    """Record the outcome. Unless it was `watched` to its end, its last write dates that end."""
    handle = ledger.handle(invocation.handle_id)
    files = HandleFiles(ledger.project, handle)
    own = files.invocation(invocation.folder)
    process = ledger.process_of(invocation)
    # End its descendants first, so that nothing writes to the files while they are read.
    if not may_keep_descendants(ledger, process) or read_outcome(ledger, invocation).fault:
        tree_of(ledger, process).end()
    outcome = read_outcome(ledger, invocation)
    if ledger.fresh(invocation).ended_at is not None:
        return
    make_room(ledger.project)
    if invocation.turn and not outcome.fault:  # before the transaction, since it may be large
        outcome = _keep_answer(files, ledger.turn(handle.id, invocation.turn), outcome)
    changes = file_changes.find(ledger, handle, invocation, outcome, watched)
    with ledger.write() as tx:
        if (ended := record_end(tx, process)) is None:
            return
        invocation = tx.fresh(invocation)
        if invocation.job is Job.TURN:
            file_changes.record(tx, invocation, changes)
        record_outcome(tx, invocation, ended, outcome, _run_time(ended, outcome, watched))
    remove_secrets(own.stderr, handle)
    if outcome.fault:
        remove_secrets(own.stdout, handle)
    if changes.frees_worktree and ledger.fresh(handle).closed_at:
        with suppress(BridgeError, OSError):  # `gc` finds what is left
            remove(ledger, handle, os.environ, force=False)


def _keep_answer(files: HandleFiles, turn: Turn, outcome: Outcome) -> Outcome:
    """Save the answer. That of a rework is added to the turn's earlier ones.

    A full disk raises, so that a later command settles the turn. Any other error fails the turn.
    """
    try:
        if outcome.data is not None:
            write_whole(files.data(turn.number), json.dumps(outcome.data).encode())
        answers, earlier = [outcome.answer], files.earlier_answers(turn.number)
        if turn.stage is not Stage.WORK and os.path.exists(earlier):
            answers.insert(0, read_text(earlier))
        write_whole(files.answer(turn.number), "\n\n".join(filter(None, answers)).encode())
    except (OSError, MemoryError) as error:
        if isinstance(error, OSError) and file_fault(error).code in (
            ErrorCode.DISK_FULL,
            ErrorCode.READ_ONLY,
        ):
            raise
        fault = Fault(ErrorCode.NO_RESULT, f"its answer can't be kept: {error!r}")
        return outcome._replace(fault=fault)
    return outcome


def _run_time(process: Process, outcome: Outcome, watched: bool) -> float:
    by_files = max(outcome.last_write - process.started_at, 0.0)
    if not on_this_boot(process):
        return by_files
    return age_of(process) if watched else min(by_files, age_of(process))
