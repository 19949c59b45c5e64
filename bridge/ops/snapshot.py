"""Everything that the ledger and the lock say about one handle, at one instant."""

import os
from typing import NamedTuple

from bridge.rules.masking import secrets_of
from bridge.rules.states import HandleState
from bridge.runner.start import has_runner
from bridge.store.ledger import Ledger
from bridge.store.rows import Generation, Handle, Invocation, Turn


class Snapshot(NamedTuple):
    handle: Handle
    generation: Generation
    turn: Turn
    """The turn at the head of the queue, or else the last one."""
    unfinished: int
    invocation: Invocation | None
    has_runner: bool

    @property
    def ref(self) -> str:
        return f"{self.handle.name}#{self.turn.number}"

    @property
    def runner_pid(self) -> int | None:
        return self.handle.runner_pid if self.has_runner else None

    @property
    def secrets(self) -> list[str]:
        """What must be masked when this handle is shown."""
        return secrets_of(os.environ, self.handle.launch)

    @property
    def busy(self) -> bool:
        return bool(self.unfinished or self.invocation or self.generation.digest_due)

    @property
    def state(self) -> HandleState:
        if self.invocation and self.invocation.turn is not None:
            return HandleState.RUNNING
        if self.invocation or self.generation.digest_due:
            return HandleState.RECYCLING
        if self.unfinished:
            return HandleState.QUEUED
        return HandleState.IDLE if self.handle.closed_at is None else HandleState.CLOSED


def take_snapshots(ledger: Ledger, handles: list[Handle]) -> list[Snapshot]:
    with ledger.transaction():
        return [_snapshot(ledger, ledger.fresh(handle)) for handle in handles]


def _snapshot(ledger: Ledger, handle: Handle) -> Snapshot:
    queue = ledger.unfinished(handle.id)
    return Snapshot(
        handle=handle,
        generation=ledger.generation(handle.id),
        turn=queue[0] if queue else ledger.turn(handle.id),
        unfinished=len(queue),
        invocation=ledger.running(handle.id),
        has_runner=handle.runner_pid is not None and has_runner(ledger, handle.id),
    )
