"""Getting at the open batch, to read it or to change it in one transaction."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bridge.callers.caller import Caller
from bridge.model.codes import ErrorCode
from bridge.model.endings import TurnWarning
from bridge.model.errors import Refused
from bridge.phanes.batch import advice, outcomes
from bridge.phanes.batch.journal import Journal
from bridge.phanes.batch.view import View, view
from bridge.runner.open_ledger import open_ledger
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader


def current(ledger: Reader, closed_too: bool = False) -> Journal:
    """The open batch, caught up; or with `closed_too`, the last one."""
    batch = ledger.last_batch()
    if batch is None:
        raise Refused(ErrorCode.NO_BATCH, "no batch is open", advice.to_open(None))
    journal = Journal(ledger, batch)
    if batch.closed_at is not None and not closed_too:
        raise Refused(ErrorCode.NO_BATCH, "no batch is open", advice.to_open(journal.state))
    outcomes.catch_up(journal)
    return journal


@contextmanager
def reading(caller: Caller, closed_too: bool = False) -> Iterator[Journal]:
    with open_ledger(caller.project) as ledger, ledger.frozen():
        yield current(ledger, closed_too)


@contextmanager
def editing(tx: Transaction) -> Iterator[Journal]:
    """The open batch, with all that is added to it saved at the end."""
    journal = current(tx)
    yield journal
    journal.save(tx)


def change(caller: Caller, edit: Callable[[Journal], list[TurnWarning]]) -> View:
    """The edit is recorded whole, or refused whole."""
    with open_ledger(caller.project, to_write=True) as ledger:
        with ledger.write() as tx, editing(tx) as batch:
            warnings = edit(batch)
        return view(batch, *warnings)
