"""What a runner does when a turn's check is due. It takes the same two steps as for `claude`."""

import os
from typing import NamedTuple

from bridge.checks import protect, run, verdict
from bridge.lifecycle import turns
from bridge.model.checks import Failure
from bridge.model.codes import ErrorCode
from bridge.model.errors import Refused
from bridge.model.hints import advise
from bridge.model.states import TurnState
from bridge.store.faults import file_fault
from bridge.store.ledger import Ledger, Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Handle, Turn
from bridge.system import gate

Prepared = run.ReadyRun | Failure | None
"""The run to start, a failure that comes before any run, or None if the turn has passed."""


class CheckJob(NamedTuple):
    handle: Handle
    turn: Turn

    def prepare(self, ledger: Reader) -> Prepared:
        """Test the worker's files as far as that needs no command, and then prepare its run.

        This is outside any transaction. A failure that has a `request` may lead to a rework.
        """
        handle, turn = self
        if failure := protect.failure_of_files(ledger.project, handle, os.environ):
            return failure
        if (command := verdict.command_of(handle, turn)) is None:
            return None
        if not os.path.isdir(handle.profile.cwd):
            return self._cannot_start(f"its folder {handle.profile.cwd} is gone")
        try:
            return run.prepare(ledger, handle, turn.number, command, os.environ)
        except Refused as refusal:
            return Failure(ErrorCode.CHECK_FAILED, refusal.message, hint=refusal.advice)
        except OSError as error:
            return self._cannot_start(file_fault(error).message)

    def hold(self, tx: Transaction, prepared: Prepared) -> gate.HeldProcess | None:
        """Return the run's process, waiting to be released, or None if nothing needs to run."""
        turn = tx.move(self.turn, TurnState.RUNNING)
        if not isinstance(prepared, run.ReadyRun):
            verdict.conclude(tx, turn, prepared)
            return None
        turns.warn(tx, turn, *prepared.warnings)
        try:
            return run.hold(tx, self.handle, prepared)[0]
        except OSError as error:
            verdict.conclude(tx, turn, self._cannot_start(file_fault(error).message))
            return None

    def clean_up(self, ledger: Ledger) -> None:
        """Call this if nothing had to run, since the turn may have passed and closed its handle."""
        run.remove_worktree_if_closed(ledger, self.handle, self.turn)

    def _cannot_start(self, cause: str) -> Failure:
        hint = advise("correct that, then run {}", ["retry", self.handle.name])
        return Failure(ErrorCode.CHECK_FAILED, f"the check can't start: {cause}", hint=hint)
