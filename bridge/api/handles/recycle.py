"""The `recycle` command: retires a handle's session on request."""

from typing import NamedTuple

from bridge.callers.caller import Caller, refuse_workers
from bridge.lifecycle import accounts, generations, handles, handoff
from bridge.model import parsing
from bridge.model.states import RetireReason
from bridge.runner.open_ledger import open_ledger
from bridge.runner.start import ensure_runner, refuse_sandbox
from bridge.store.config import load_settings


class Recycled(NamedTuple):
    handle: str
    generation: int
    retires: bool
    """False for an unused generation, which stays."""
    already: bool
    """True if the generation had retired before this call."""


def recycle(caller: Caller, name: str) -> Recycled:
    """Retire a handle's session now, or after its current turn if it is busy.

    A session that has retired and still owes its digest is asked again.
    """
    load_settings(caller.project, caller.env)
    with open_ledger(caller.project, to_write=True) as ledger:
        handle = ledger.named_handle(parsing.handle_name(name))
        refuse_workers(caller, ledger)
        refuse_sandbox(caller.env)
        with ledger.write() as tx:
            handles.check_may_work(tx.fresh(handle))
            accounts.refuse_other(handle, caller.env)
            generation, busy = tx.latest_generation(handle.id), bool(tx.head(handle.id))
            giver = handoff.handing_over(tx, generation)
            if giver and giver.digest_owed and not busy:
                handoff.ask_again(tx, giver)
                generation = giver
            elif busy and not generation.retired:
                tx.update(generation, recycle_asked=True)
            elif generation.is_live:
                generations.retire(tx, generation, RetireReason.MANUAL)
        ensure_runner(caller, ledger, handle)
    retires = busy or generation.resumable
    return Recycled(handle.name, generation.number, retires, bool(generation.retired))
