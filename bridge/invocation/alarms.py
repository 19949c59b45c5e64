"""Watching an invocation for loops, for stalls, and for the end of the project's budget."""

import os
import time

from bridge.claude.transcript.progress import Progress, Thread
from bridge.invocation import budget, live_progress
from bridge.lifecycle import approvals, handles
from bridge.model import events
from bridge.model.codes import ErrorCode
from bridge.rules.loops import LOOPING_FROM
from bridge.rules.masking import mask
from bridge.store.layout import invocation_files
from bridge.store.ledger import Ledger
from bridge.store.rows import Invocation
from bridge.util.text import one_line

_SAVE_EVERY_S = 1.0
_BUDGET_EVERY_S = 1.0


class Alarms:
    """Follows one invocation's transcript. Call `look` at every tick."""

    def __init__(self, ledger: Ledger, invocation: Invocation) -> None:
        self._ledger, self._files = ledger, invocation_files(ledger, invocation)
        self._handle = ledger.handle(invocation.handle_id)
        self._secrets = self._handle.secrets(os.environ)
        self._progress: Progress | None = None
        self._saved: Progress | None = None
        self._wrote_at = self._saved_at = self._summed_at = time.monotonic()

    def look(self, invocation: Invocation) -> None:
        now, before = time.monotonic(), self._progress
        self._progress = progress = live_progress.progress_of(self._ledger, invocation, before)
        if progress != before:
            self._wrote_at = now
            if thread := progress.most_repeating:
                self._check_repeats(invocation, thread)
        if progress != self._saved and now >= self._saved_at + _SAVE_EVERY_S:
            live_progress.save(self._files, progress, self._secrets)
            self._saved, self._saved_at = progress, now
        if now >= self._wrote_at + self._handle.settings.stall_after:
            self._check_stall(invocation, progress, now)
        if now >= self._summed_at + _BUDGET_EVERY_S:
            self._summed_at = now
            self._check_budget(invocation, progress)

    def _check_repeats(self, invocation: Invocation, thread: Thread) -> None:
        rounds, cycle = thread.repeats.rounds, thread.repeats.cycle
        limit = self._handle.settings.max_repeats
        if rounds < min(LOOPING_FROM, limit or LOOPING_FROM):
            return
        event = events.Looping(one_line(mask(thread.repeats.calls, self._secrets), 300), rounds)
        self._alarm(invocation, f"loop {sorted(step.checksum for step in cycle)}", event)
        if limit and rounds >= limit:
            cause = f"it ran {event.call} {rounds} times with the same result"
            self._abort(invocation, ErrorCode.LOOP, cause)

    def _check_stall(self, invocation: Invocation, progress: Progress, now: float) -> None:
        if any(one.handle == self._handle.name for one in approvals.open_requests(self._ledger)):
            self._wrote_at = now  # the worker waits for a person, who has been notified
        self._wrote_at = max(self._wrote_at, live_progress.last_decision(self._ledger, invocation))
        if now < self._wrote_at + self._handle.settings.stall_after:
            return
        written = sum(thread.offset for thread in progress.threads)
        self._alarm(invocation, f"stall {written}", events.Stalled(now - self._wrote_at))

    def _check_budget(self, invocation: Invocation, progress: Progress) -> None:
        """Abort the invocation if a shared budget is used up, or if no budget can be kept.

        The step hook does this sooner, if hooks are on. An invocation that has already answered is
        left alone, because it costs no more.
        """
        if progress.answered:
            return
        handle = self._ledger.fresh(self._handle)  # a later call may have changed its settings
        if progress.uncounted and (cause := budget.uncounted(self._ledger, handle)):
            self._abort(invocation, ErrorCode.BUDGET, cause)
        elif fault := budget.exhausted(self._ledger, handle.settings, handle.run_id):
            self._abort(invocation, fault.code, fault.message)

    def _alarm(self, invocation: Invocation, name: str, event: events.AnyEvent) -> None:
        if name not in invocation.alarms:
            with self._ledger.write() as tx:
                tx.update(invocation, alarms=(*invocation.alarms, name))
                tx.log(invocation.handle_id, event, invocation.turn)

    def _abort(self, invocation: Invocation, code: ErrorCode, cause: str) -> None:
        if (process := self._ledger.process_of(invocation)).is_wanted:
            with self._ledger.write() as tx:
                handles.abort(tx, process, code, cause, leave_to_runner=True)
