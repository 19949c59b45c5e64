"""A bridge turn with a role in the open batch: checked before it is accepted.

Imported only for such a turn. A role is given inside the transaction that accepts the turn, so a
refusal leaves nothing behind.
"""

from bridge.api.options import NewLaunch, Options
from bridge.batch import chains, elevation, journal
from bridge.batch.briefs import brief
from bridge.batch.events import Began, Role
from bridge.rules import parsing
from bridge.rules.effort import higher
from bridge.rules.errors import Refused
from bridge.store.ledger import Ledger
from bridge.store.rows import Handle, Turn


def names_of(handle: Handle) -> tuple[str, str]:
    """What an elevation may call it, its role aside."""
    return handle.name, (handle.launch.agent or handle.name).lower()


def catch_up(ledger: Ledger) -> None:
    """Call first: the new turn must not count as in flight when an earlier report is taken."""
    with ledger.transaction():
        if ledger.open_batch():
            journal.current(ledger)


def give_role(
    ledger: Ledger, handle: Handle, turn: Turn, options: Options, new: NewLaunch | None
) -> tuple[Turn, str]:
    """The turn with its role and effort, and what to add to its prompt."""
    role = parsing.checked("--role", options.role, parsing.one_of(Role))
    batch = journal.current(ledger)
    state = batch.state
    steps = chains.check_turn(state, role, options.steps, handle.name)
    if new:
        # An elevation is for one step, so it never becomes the handle's own effort.
        own = min(new.effort, new.standing_effort, key=lambda effort: effort.rung)
        one_turn = role is Role.SCOUT or "haiku" in new.model.lower()
        handle = ledger.update(handle, batch_id=batch.batch.id, one_turn=one_turn, effort=own)

    effort, generation = handle.effort, ledger.generation(handle.id)
    if generation.warm and not generation.retired:
        effort = higher(effort, generation.effort)
    names = {*names_of(handle), role}
    if effort.rung < (level := elevation.elevated_level(state)).rung:
        for free in elevation.unpaid(state, names, steps):
            batch.add(elevation.elevate(batch.state, free.step, free.letter, free.agent, False))
        effort = level if elevation.covers(batch.state, names, steps) else effort
    if turn.effort.rung > (ceiling := higher(effort, state.opened.baseline)).rung:
        raise Refused(
            "elevation",
            f"effort {turn.effort} is above this turn's {ceiling}, and no elevation covers it",
            f"run `phanes-bridge batch trigger STEP a|b|c|d --elevate {handle.name}` first",
        )
    effort = higher(effort, turn.effort)
    turn = ledger.update(
        turn, batch_id=batch.batch.id, role=role, steps=tuple(steps), effort=effort
    )
    batch.add(Began(role, steps, handle.name, effort, turn.id, handle.id))
    return turn, brief(state, role, steps)


def give_role_again(ledger: Ledger, handle: Handle, turn: Turn) -> None:
    """A turn that is retried must still be due."""
    batch, role = journal.current(ledger), Role(turn.role or "")
    if batch.batch.id != turn.batch_id:
        raise Refused(
            "no_batch", f"the batch of {handle.name}#{turn.number} is closed", chains.NEXT
        )
    steps = chains.check_turn(batch.state, role, turn.steps, handle.name)
    batch.add(Began(role, steps, handle.name, turn.effort, turn.id, handle.id))
