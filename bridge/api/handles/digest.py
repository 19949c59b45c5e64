"""`digest`: reading a generation's digest, and waiting while it is being written."""

import time
from dataclasses import dataclass
from typing import Any

from bridge.api.turns.wait import SameLedger
from bridge.callers.caller import Caller
from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput, StillRunning
from bridge.model.hints import advise
from bridge.runner.liveness import has_runner
from bridge.runner.open_ledger import open_ledger
from bridge.runner.poll_ledger import polls
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.rows import Generation
from bridge.util.values import plain

_RUNNER_START_S = 30.0  # Until it has its lock, a runner that is starting looks like a dead one.


@dataclass(frozen=True)
class Digest:
    handle: str
    generation: int
    reason: str
    source: str
    text: str
    path: str | None

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(self))


class DigestWait:
    """One wait for that generation's digest, or the latest. `poll` it until it is over."""

    def __init__(self, name: str, number: int | None) -> None:
        self._name, self._number = parsing.handle_name(name), number
        self._ledger = SameLedger()
        self._patient_until = time.monotonic() + _RUNNER_START_S

    def poll(self, ledger: Ledger) -> bool:
        """True if the digest is there, or if no runner is writing it. This starts no runner."""
        with ledger.frozen():
            generation = self._generation(ledger)
            coming = _is_coming(ledger, generation)
        starting = time.monotonic() < self._patient_until
        return not (coming and (starting or has_runner(ledger.project, generation.handle_id)))

    def result(self, ledger: Ledger) -> Digest:
        name, found = self._name, self._generation(ledger)
        if found.digest and found.digest_source and found.retired:
            files = HandleFiles(ledger.project, ledger.handle(found.handle_id))
            path = files.as_published(found.digest_path, files.digest(found.number))
            return Digest(
                name, found.number, found.retired, found.digest_source, found.digest, path
            )
        if _is_coming(ledger, found):
            message = f"the digest of generation {found.number} of {name} is not written yet"
            hint = advise("run {}, then {}", ["wait", name], ["digest", name])
            raise StillRunning(ErrorCode.STILL_RUNNING, message, hint)
        raise self._none_left(ledger)

    def _generation(self, ledger: Ledger) -> Generation:
        self._ledger.check(ledger)
        handle = ledger.named_handle(self._name)
        if self._number is None:
            latest = ledger.latest_generation(handle.id)
            found: Generation | None = latest
            if not latest.digest_source and not _is_coming(ledger, latest):
                found = ledger.predecessor(latest)
        else:
            found = ledger.find_generation(self._name, self._number)
        if found is None:
            raise self._none_left(ledger)
        self._number = found.number
        return found

    def _none_left(self, ledger: Ledger) -> InvalidInput:
        name, handle = self._name, ledger.named_handle(self._name)
        latest = ledger.latest_generation(handle.id)
        which = f"generation {self._number} of {name}" if self._number else name
        if handle.closed_at is not None:
            hint = advise("it is closed; run {} for its last answer", ["result", name])
        elif self._number in (None, latest.number) and latest.resumable:
            hint = advise("run {} to have its current generation leave one", ["recycle", name])
        else:
            hint = advise("run {} to see its current generation", ["status", name])
        return InvalidInput(ErrorCode.NO_DIGEST, f"{which} has left no digest", hint)


def digest(caller: Caller, name: str, number: int | None, bound: float) -> Digest:
    wait = DigestWait(name, number)
    with open_ledger(caller.project) as ledger:
        for _ in polls(ledger, bound):
            if wait.poll(ledger):
                break
        return wait.result(ledger)


def _is_coming(ledger: Ledger, generation: Generation) -> bool:
    after_this_turn = generation.recycle_asked and not generation.retired
    return generation.digest_due or bool(after_this_turn and ledger.head(generation.handle_id))
