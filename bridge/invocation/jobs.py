"""The two jobs of an invocation, a turn and a digest, and how their launches differ."""

import os
from typing import TYPE_CHECKING, NamedTuple, Union

from bridge.claude.launch.command import find_claude
from bridge.invocation.prompt import digest_prompt, turn_prompt
from bridge.lifecycle import dependencies, generations, handoff, moved_project, turns
from bridge.model.checks import Stage
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import Fault, TurnWarning
from bridge.model.errors import InvalidInput
from bridge.model.hints import advise
from bridge.model.profile import Profile
from bridge.model.states import Job, TurnState
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.rows import Generation, Handle, Turn

if TYPE_CHECKING:
    from bridge.checks.job import CheckJob

_DIGEST_TIMEOUT_S = 600.0


class Order(NamedTuple):
    """What a job asks of its invocation."""

    job: Job
    turn: int | None
    folder: str
    allowed_s: float
    profile: Profile
    prompt: str
    is_rework: bool = False


class TurnJob(NamedTuple):
    handle: Handle
    generation: Generation
    turn: Turn

    def obstacle(self, ledger: Reader) -> Fault | None:
        answer = HandleFiles(ledger.project, self.handle).answer(self.turn.number)
        if self.turn.stage is not Stage.WORK or not os.path.exists(answer):
            return None
        message = (
            f"this turn has already run, and its answer is {answer}; "
            "the ledger may have been restored from an older copy"
        )
        hint = advise("to run it again, run {}", ["retry", self.handle.name])
        return Fault(ErrorCode.LAUNCH_FAILED, message, hint=hint)

    def order(self, ledger: Reader, profile: Profile) -> Order:
        handle, generation, turn = self
        folder = f"turn-{turn.number}/try-{turn.launches + 1}"
        prompt = turn_prompt(ledger, handle, generation, turn)
        allowed_s, is_rework = turn.timeout - turn.run_s, turn.stage is Stage.REWORK
        return Order(Job.TURN, turn.number, folder, allowed_s, profile, prompt, is_rework)

    def record_launch(self, tx: Transaction, warnings: list[TurnWarning]) -> None:
        handle, generation, turn = self
        meter = generation.meter
        if generation.resumable and not turn.reached_model:
            meter = meter._replace(resumes=meter.resumes + 1)
        if not generation.has_history:
            handoff.announce(tx, handle, generation, turn)
        turn = turns.warn(tx, turn, *warnings)
        tx.move(turn, TurnState.RUNNING, launches=turn.launches + 1, meter=meter)
        tx.update(generation, session_used=True, meter=meter)

    def give_up(self, tx: Transaction, fault: Fault) -> None:
        turns.end(tx, self.turn, fault)


class DigestJob(NamedTuple):
    handle: Handle
    generation: Generation

    def obstacle(self, ledger: Reader) -> Fault | None:
        return None

    def order(self, ledger: Reader, profile: Profile) -> Order:
        handle, generation = self
        folder = f"digest-{generation.number}/try-{generation.digest_requests + 1}"
        allowed = min(profile.timeout or handle.settings.timeout, _DIGEST_TIMEOUT_S)
        prompt = digest_prompt(ledger, generation)
        return Order(Job.DIGEST, None, folder, allowed, profile.for_a_digest(), prompt)

    def record_launch(self, tx: Transaction, warnings: list[TurnWarning]) -> None:
        requests = self.generation.digest_requests + 1
        tx.update(self.generation, session_used=True, digest_requests=requests)

    def give_up(self, tx: Transaction, fault: Fault) -> None:
        handoff.fall_back(tx, self.generation, fault.message)


AnyJob = TurnJob | DigestJob
NextJob = Union[AnyJob, "CheckJob"]


def next_job(tx: Transaction, handle_id: int) -> NextJob | None:
    """Return the handle's next job. A digest that is due comes before the first queued turn."""
    handle, head = moved_project.update_paths(tx, tx.handle(handle_id)), tx.head(handle_id)
    if head and head.blocked:
        dependencies.release(tx, handle, head)
        handle, head = tx.fresh(handle), tx.head(handle_id)
    if head and head.stage is Stage.CHECK and not (head.blocked or tx.due_digest(handle_id)):
        if needs_setup(handle, head):  # a turn's job launches `worktree_setup` in place of `claude`
            return TurnJob(handle, tx.latest_generation(handle_id), head)
        from bridge.checks.job import CheckJob

        return CheckJob(handle, head)
    handle = _with_claude_found(tx, handle, head)
    turn = (
        generations.assign_session(tx, handle, tx.fresh(head))
        if head and not head.blocked and head.stage is not Stage.CHECK
        else None
    )
    if retired := tx.due_digest(handle_id):
        return DigestJob(handle, retired)
    return TurnJob(handle, tx.latest_generation(handle_id), turn) if turn else None


def needs_setup(handle: Handle, turn: Turn) -> bool:
    """True if `worktree_setup` must run first. It never interrupts a turn that is running."""
    is_new = handle.settings.worktree_setup not in (None, handle.set_up_with)
    return bool(handle.worktree) and is_new and turn.state is TurnState.QUEUED


def _with_claude_found(tx: Transaction, handle: Handle, head: Turn | None) -> Handle:
    """Find `claude` again if an update has moved it. If it is gone, the launch reports that."""
    old = handle.profile.claude
    if os.access(old, os.X_OK):
        return handle
    try:
        new = find_claude(handle.settings.claude, tx.project.root, os.environ)
    except InvalidInput:
        return handle
    if head:
        turns.warn(
            tx, head, TurnWarning(WarningCode.CLAUDE_MOVED, f"{old} is gone, so it now runs {new}")
        )
    return tx.update(handle, profile=handle.profile._replace(claude=new))
