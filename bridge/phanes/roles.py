"""A bridge turn with a role in the open batch: checked before it is accepted.

Imported only for such a turn. A role is given inside the transaction that accepts the turn, so a
refusal leaves nothing behind.
"""

from collections.abc import Sequence

from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.effort import Effort, higher
from bridge.model.errors import Refused
from bridge.model.hints import Hint, advise
from bridge.model.profile import NewProfile
from bridge.phanes.batch import access, chains, elevation, triggers
from bridge.phanes.batch.advice import NEXT
from bridge.phanes.batch.briefs import brief
from bridge.phanes.batch.events import Began, Role
from bridge.phanes.batch.journal import Journal
from bridge.phanes.batch.state import State
from bridge.store.ledger import Transaction
from bridge.store.rows import Handle, Turn


def names_of(handle: Handle) -> tuple[str, str]:
    """What an elevation may call it, its role aside."""
    return handle.name, (handle.profile.agent or handle.name).lower()


def give_role(
    tx: Transaction,
    handle: Handle,
    turn: Turn,
    named: str,
    ids: Sequence[str],
    new: NewProfile | None,
) -> tuple[Turn, str]:
    """The turn with its role and effort, and what to add to its prompt."""
    role = parsing.checked("--role", named, parsing.one_of(Role))
    batch = access.current(tx)
    state = batch.state
    steps = chains.check_turn(state, role, ids, handle.name)
    if new:
        # An elevation is for one step, so it never becomes the handle's own effort.
        own = min(new.effort, new.standing_effort, key=lambda effort: effort.rung)
        one_turn = role is Role.SCOUT or "haiku" in new.model.lower()
        handle = tx.update(handle, batch_id=batch.batch.id, one_turn=one_turn, effort=own)

    effort, generation = handle.effort, tx.latest_generation(handle.id)
    if generation.is_live:
        effort = higher(effort, generation.effort)
    names = {*names_of(handle), role}
    level = elevation.elevated_level(state)
    if effort.rung < level.rung:
        for free in elevation.unpaid(state, names, steps):
            anew = elevation.elevate(
                batch.state, free.step, free.letter, free.agent, still_high=False
            )
            batch.add(anew)
        if elevation.covers(batch.state, names, steps):
            effort = level
    ceiling = higher(effort, state.opened.baseline)
    if turn.effort.rung > ceiling.rung:
        message = f"effort {turn.effort} is above this turn's {ceiling}, and no elevation covers it"
        hint = _to_elevate(batch.state, steps, role if new else handle.name, turn.effort)
        raise Refused(ErrorCode.ELEVATION, message, hint)
    effort = higher(effort, turn.effort)
    turn = tx.update(turn, batch_id=batch.batch.id, role=role, steps=tuple(steps), effort=effort)
    batch.add(Began(role, steps, handle.name, effort, turn.id, handle.id))
    batch.save(tx)
    return turn, brief(state, role, steps, may_be_recycled=True)


def give_role_again(tx: Transaction, handle: Handle, turn: Turn) -> None:
    """A turn that is retried must still be due."""
    batch, role = access.current(tx), Role(turn.role or "")
    if batch.batch.id != turn.batch_id:
        raise Refused(
            ErrorCode.NO_BATCH, f"the batch of {handle.name}#{turn.number} is closed", NEXT
        )
    steps = chains.check_turn(batch.state, role, turn.steps, handle.name)
    batch.add(Began(role, steps, handle.name, turn.effort, turn.id, handle.id))
    batch.save(tx)


def check_own_effort(tx: Transaction, handle: Handle, effort: Effort) -> None:
    """Refuse to raise a batch worker's own effort, which would outlast any elevation."""
    batch = tx.open_batch()
    if batch is None:
        return
    ceiling = higher(handle.effort, batch.baseline)
    if effort.rung <= ceiling.rung:
        return
    state = Journal(tx, batch).state
    taken = [*state.in_flight.values(), *(began for began, _ in state.turns)]
    if handle.batch_id == batch.id or any(began.handle_id == handle.id for began in taken):
        raise Refused(
            ErrorCode.ELEVATION,
            f"{handle.name} is in the open batch, so only an elevation raises it above {ceiling}",
            "leave out --effort; an elevation is for a turn with --role",
        )


def _to_elevate(state: State, steps: Sequence[str], agent: str, wanted: Effort) -> Hint:
    level = elevation.elevated_level(state)
    own = [step for step in steps if step in [progress.step.id for progress in state.steps]]
    if wanted.rung > level.rung:
        return Hint(f"leave out --effort: an elevation goes no higher than {level}")
    if elevation.spent(state) >= elevation.BUDGET:
        return Hint("leave out --effort: both elevations are spent")
    if not own:
        return Hint("leave out --effort: an elevation is for a step of the batch")
    waiting = [(step, letter) for step, letter in triggers.undisposed(state) if step in own]
    step, letter = waiting[0] if waiting else (own[0], "b")
    words = f"leave out --effort, or first run {{}} (trigger {letter}: {triggers.MEANINGS[letter]})"
    return advise(words, ["batch", "trigger", step, letter, "--elevate", agent])
