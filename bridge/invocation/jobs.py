"""The two jobs that an invocation can have, and all in which their launches differ."""

from typing import NamedTuple

from bridge.invocation import compose
from bridge.lifecycle import generations, handoff, turns
from bridge.rules.endings import Fault, TurnWarning
from bridge.rules.profile import Profile
from bridge.rules.states import Job, TurnState
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Generation, Handle, Turn

_DIGEST_TIMEOUT_S = 600.0


class Order(NamedTuple):
    """What a job asks of its invocation."""

    job: Job
    turn: int | None
    folder: str
    allowed_s: float
    profile: Profile
    prompt: str


class TurnJob(NamedTuple):
    handle: Handle
    generation: Generation
    turn: Turn

    def order(self, ledger: Reader, profile: Profile) -> Order:
        handle, generation, turn = self
        folder = f"turn-{turn.number}/try-{turn.launches + 1}"
        prompt = compose.turn_prompt(ledger, handle, generation, turn)
        return Order(Job.TURN, turn.number, folder, turn.timeout - turn.run_s, profile, prompt)

    def record_launch(self, tx: Transaction, warnings: list[TurnWarning]) -> None:
        _, generation, turn = self
        meter = generation.meter
        if generation.resumable and not turn.launches:
            meter = meter._replace(resumes=meter.resumes + 1)
        turn = turns.warn(tx, turn, *warnings)
        tx.move(turn, TurnState.RUNNING, launches=turn.launches + 1, meter=meter)
        tx.update(generation, session_used=True, meter=meter)

    def give_up(self, tx: Transaction, fault: Fault) -> None:
        turns.end(tx, self.turn, fault)


class DigestJob(NamedTuple):
    handle: Handle
    generation: Generation

    def order(self, ledger: Reader, profile: Profile) -> Order:
        handle, generation = self
        folder = f"digest-{generation.number}/try-{2 if generation.digest else 1}"
        allowed = min(profile.timeout or handle.settings.timeout, _DIGEST_TIMEOUT_S)
        prompt = compose.digest_prompt(ledger, generation)
        return Order(Job.DIGEST, None, folder, allowed, profile.for_a_digest(), prompt)

    def record_launch(self, tx: Transaction, warnings: list[TurnWarning]) -> None:
        tx.update(self.generation, session_used=True)

    def give_up(self, tx: Transaction, fault: Fault) -> None:
        handoff.fall_back(tx, self.generation, fault.message)


AnyJob = TurnJob | DigestJob


def next_job(tx: Transaction, handle_id: int) -> AnyJob | None:
    """A digest that is due comes before the turn at the head of the queue."""
    handle, head = tx.handle(handle_id), tx.head(handle_id)
    turn = head and generations.place(tx, handle, head)
    generation = tx.latest_generation(handle_id)
    if generation.digest_due:
        return DigestJob(handle, generation)
    return TurnJob(handle, generation, turn) if turn else None
