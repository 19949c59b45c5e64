"""Reads a handle's state from the ledger and its runner's lock, as one consistent view."""

import os
from typing import NamedTuple

from bridge.claude.transcript.progress import Progress, Thread
from bridge.invocation.live_progress import progress_of
from bridge.lifecycle.approvals import blocking_requests, open_requests
from bridge.model.states import HandleState, ProcessKind, TurnState
from bridge.model.tool_calls import ToolRequest
from bridge.rules.loops import LOOPING_FROM
from bridge.rules.masking import Secret
from bridge.runner.liveness import has_runner
from bridge.store.ledger import Ledger
from bridge.store.rows import Generation, Handle, Invocation, Process, Turn


class HandleView(NamedTuple):
    """A handle at one instant, with its current generation, turn and invocation."""

    handle: Handle
    generation: Generation
    turn: Turn
    """The turn at the head of the queue, or else the last one."""
    unfinished: int
    invocation: Invocation | None
    process: Process | None
    """The running process: that of the invocation, or a command that runs for the turn."""
    has_runner: bool
    progress: Progress
    requests: list[ToolRequest]
    """The open requests that block the handle."""
    state_now: HandleState | None = None
    """The handle's present state, if this view is about an earlier turn."""

    def about(self, turn: Turn) -> "HandleView":
        """Return a view of an ended turn, as if the handle had done nothing since."""
        if not turn.state.ended:
            return self
        generation = self.generation._replace(digest_due=False)
        return self._replace(
            turn=turn,
            generation=generation,
            unfinished=0,
            invocation=None,
            process=None,
            requests=[],
            progress=Progress(),
            state_now=self.state,
        )

    @property
    def ref(self) -> str:
        return f"{self.handle.name}#{self.turn.number}"

    @property
    def runner_pid(self) -> int | None:
        return self.handle.runner_pid if self.has_runner else None

    @property
    def check(self) -> Process | None:
        """The running check, of a turn, a merge or a landing."""
        return self.process if self.process and self.process.kind is ProcessKind.CHECK else None

    @property
    def secrets(self) -> list[Secret]:
        """The secrets to mask when this handle is shown."""
        return self.handle.secrets(os.environ)

    @property
    def looping(self) -> Thread | None:
        """The transcript of the worker or subagent that is stuck in a loop, if there is one."""
        thread = self.progress.most_repeating
        if thread and thread.repeats.rounds >= LOOPING_FROM and not thread.has_moved_on:
            return thread
        return None

    @property
    def tokens(self) -> int:
        """The tokens of the current generation, including those of the running invocation."""
        so_far = self.progress.own_usage.counted(self.handle.settings.count_cache_reads)
        return self.generation.meter.tokens + so_far

    @property
    def busy(self) -> bool:
        return bool(self.unfinished or self.invocation or self.generation.digest_due)

    @property
    def state(self) -> HandleState:
        if self.turn.state is TurnState.RUNNING:
            return HandleState.RUNNING
        if self.invocation or self.generation.digest_due:
            return HandleState.RECYCLING
        if self.unfinished:
            return HandleState.QUEUED
        return HandleState.IDLE if self.handle.closed_at is None else HandleState.CLOSED


def read_handle_view(ledger: Ledger, handle_id: int) -> HandleView:
    # The lock is checked before and after the ledger is read. Otherwise a runner that starts or
    # exits in between would look dead.
    had_runner = has_runner(ledger.project, handle_id)
    with ledger.frozen():
        handle, head = ledger.handle(handle_id), ledger.head(handle_id)
        view = HandleView(
            handle=handle,
            generation=ledger.latest_generation(handle_id),
            turn=head or ledger.last_ended(handle_id) or ledger.newest_turn(handle_id),
            unfinished=ledger.queue_length(handle_id),
            invocation=ledger.running(handle_id),
            process=ledger.running_process(handle_id),
            has_runner=False,
            progress=Progress(),
            requests=blocking_requests(ledger, head, open_requests(ledger)) if head else [],
        )
    if view.invocation:
        view = view._replace(progress=progress_of(ledger, view.invocation))
    if handle.runner_pid is None:
        return view
    return view._replace(has_runner=had_runner or has_runner(ledger.project, handle_id))
