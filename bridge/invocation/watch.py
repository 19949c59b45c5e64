"""`claude` as a supervised process: what only an invocation adds to being watched."""

import time
from contextlib import suppress

from bridge.claude.config.agent_files import ran_without_agent
from bridge.claude.outcome.result import read_result
from bridge.claude.transcript.entries import modified, size_of
from bridge.invocation.alarms import Alarms
from bridge.invocation.settle import settle
from bridge.lifecycle import approvals
from bridge.model.errors import StorageError
from bridge.rules.supervision import LINGER_S, Observed
from bridge.store.files import read_end
from bridge.store.layout import invocation_files
from bridge.store.ledger import Ledger
from bridge.store.rows import Process
from bridge.supervision.watch import Supervised


class SupervisedClaude(Supervised):
    def __init__(self, ledger: Ledger, process: Process) -> None:
        super().__init__(ledger, process)
        self._invocation = ledger.invocation_of(process)
        self._files = invocation_files(ledger, self._invocation)
        self._alarms = Alarms(ledger, self._invocation)

    def look(self) -> None:
        self._alarms.look(self.ledger.fresh(self._invocation))

    def observe(self, seen: Observed) -> Observed:
        stdout, stderr = self._files.stdout, self._files.stderr
        time_left = seen.time_left_s
        if time_left < 0:
            with suppress(StorageError):
                time_left += approvals.waited_s(self.ledger, self._invocation)
        unchanged_s = abs(time.time() - modified(stdout))
        has_printed = size_of(stdout) and unchanged_s > LINGER_S and _has_result(stdout)
        return seen._replace(
            time_left_s=time_left,
            printed_for_s=unchanged_s if has_printed else None,
            lost_its_agent=bool(size_of(stderr)) and ran_without_agent(read_end(stderr)),
        )

    def settle(self, watched: bool) -> None:
        settle(self.ledger, self._invocation, watched)


def _has_result(stdout: str) -> bool:
    with suppress(MemoryError, RecursionError, OSError):
        return read_result(stdout) is not None
    return False
