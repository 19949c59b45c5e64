"""Puts a turn in its handle's queue, for the first time or for a retry."""

import os
import time

from bridge.lifecycle import generations
from bridge.model import events
from bridge.model.checks import Stage
from bridge.model.codes import WarningCode
from bridge.model.effort import Effort, higher
from bridge.model.states import TurnState
from bridge.store.files import set_aside
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.rows import Handle, Turn
from bridge.util.atomic_write import write_whole

_RESET_BY_RETRY = (
    "attempts", "not_before", "paused_at", "run_s", "error", "hint", "retired", "behind",
    "replaced_by", "report_path", "ended_at", "delivered", "stop_reason", "stopped_by_other",
)  # fmt: skip


def new_turn(tx: Transaction, handle: Handle, effort: Effort, timeout: float | None = None) -> Turn:
    """Return a new turn's row, not yet inserted. Numbering continues when a name is reused."""
    number = tx.highest_turn(handle.name) + 1
    # Skip numbers that have files already, as they do if the ledger was restored from an older
    # copy.
    while HandleFiles(tx.project, handle).has_run(number):
        number += 1
    limit = timeout or handle.profile.timeout or handle.settings.timeout
    return Turn(handle.id, number, effort, limit, time.time())


def enqueue(tx: Transaction, handle: Handle, turn: Turn, prompt: str, postscript: str = "") -> Turn:
    """Write an inserted turn's prompt to disk, and give it a session if it is next to run."""
    files = HandleFiles(tx.project, handle)
    set_aside(files.prompt(turn.number))
    write_whole(files.prompt(turn.number), prompt.encode())
    # Write even an empty postscript, to replace one from a caller that died before its commit.
    if postscript or os.path.exists(files.postscript(turn.number)):
        write_whole(files.postscript(turn.number), postscript.encode())
    set_aside(files.report(turn.number))
    tx.log(handle.id, events.Queued(turn.effort, turn.role, turn.steps), turn.number)
    if turn.blocked or tx.queue_length(handle.id) > 1:
        return turn
    return generations.assign_session(tx, handle, turn) or turn


def requeue(tx: Transaction, handle: Handle, turn: Turn, timeout: float | None) -> Turn:
    """Put a failed or stopped turn back in the queue, under the same number."""
    files = HandleFiles(tx.project, handle)
    set_aside(files.report(turn.number))
    if turn.stage is Stage.WORK:  # otherwise the answer stands, and its check or rework goes on
        set_aside(files.answer(turn.number))
    tx.log(handle.id, events.Retried(), turn.number)
    return tx.move(
        turn,
        TurnState.QUEUED,
        effort=higher(turn.effort, handle.effort),
        timeout=timeout or turn.timeout,
        queued_at=time.time(),
        # Its messages wait for the turn itself again.
        warnings=tuple(one for one in turn.warnings if one.code != WarningCode.MESSAGE_WAITS),
        blocked=bool(turn.awaited or tx.latest_generation(handle.id).source_id),
        **{name: Turn._field_defaults[name] for name in _RESET_BY_RETRY},
    )
