"""A batch's events in the ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, get_args

from pydantic import TypeAdapter

from bridge.phanes.batch import sizing
from bridge.phanes.batch.events import Began, Ended, Event, Opened, Role
from bridge.phanes.batch.plan import Tier
from bridge.phanes.batch.report_file import Report, read_report
from bridge.phanes.batch.state import State, replay
from bridge.rules.errors import Refused
from bridge.rules.hints import advise, to_run
from bridge.rules.states import TurnState
from bridge.rules.text import one_line
from bridge.store.ledger import Transaction
from bridge.store.reader import Reader
from bridge.store.reports import turn_result
from bridge.store.rows import Batch, BatchEvent, Handle, Turn

_ADAPTERS: dict[str, TypeAdapter[Any]] = {k.__name__: TypeAdapter(k) for k in get_args(Event)}


class Journal:
    """What is added counts at once, and is stored by `save`. So a reader can look ahead."""

    def __init__(self, ledger: Reader, batch: Batch) -> None:
        self.ledger, self.batch = ledger, batch
        stored = [row.data for row in ledger.batch_events(batch.id)]
        known = [data for data in stored if data["kind"] in _ADAPTERS]
        self._events: list[Event] = [_ADAPTERS[d["kind"]].validate_python(d) for d in known]
        self.unsaved: list[Event] = []
        self._state: State | None = None

    @property
    def state(self) -> State:
        if self._state is None:
            self._state = replay(self._events)
        return self._state

    def add(self, event: Event) -> None:
        self._events.append(event)
        self.unsaved.append(event)
        self._state = None

    def save(self, tx: Transaction) -> None:
        for event in self.unsaved:
            kind = type(event).__name__
            data = _ADAPTERS[kind].dump_python(event, mode="json")
            tx.insert(BatchEvent(self.batch.id, {"kind": kind, **data}))
        self.unsaved = []

    def handles(self) -> list[Handle]:
        return [handle for handle in self.ledger.handles() if handle.batch_id == self.batch.id]

    def busy(self) -> bool:
        """Whether one of the batch's handles has an unfinished turn, with a role or without."""
        return any(self.ledger.head(handle.id) for handle in self.handles())

    def end_turn(self, began: Began, ended: Ended, report: Report) -> None:
        remarks = [one_line(remark, 300) for remark in (*report.faults, *report.gaps)]
        self.add(
            replace(ended, passed=report.passed, failed_step=report.failed_step, remarks=remarks)
        )
        state, advice = self.state, report.recommendation
        first = state.opened.plan[0]
        is_planner = first.tier is not Tier.T1 and first.id in began.steps
        in_time = not (state.resized or state.failed or any(p.applied for p in state.steps))
        if advice and is_planner and in_time:
            by, reason = began.worker or Role.PRODUCER, one_line(advice.reason, 300)
            resized = sizing.renegotiate(state, advice.steps, by, reason, self.busy())
            self.add(replace(resized, from_report=True))

    def catch_up(self) -> None:
        """Record the bridge turns that have ended: their runner knows nothing of batches."""
        in_flight = self.state.in_flight
        for turn in self.ledger.batch_turns(self.batch.id):
            if turn.id not in in_flight or not turn.state.ended:
                continue
            began = in_flight[turn.id]
            if turn.state is not TurnState.DONE:
                self.add(Ended(turn.id, reported=False))
                continue
            answer = turn_result(self.ledger, turn).result or ""
            report = read_report(answer, began.role, began.steps)
            if doubt := _doubt(began.role, report, turn):
                remark = f"the {began.role} is due again, or `batch record` it: {doubt}"
                self.add(Ended(turn.id, reported=False, remarks=[one_line(remark, 300)]))
                continue
            ended = Ended(turn.id, generation=turn.generation, report_path=turn.report_path)
            self.end_turn(began, ended, report)


def _doubt(role: Role, report: Report, turn: Turn) -> str | None:
    """Why a turn that would pass by saying nothing can't be taken to have."""
    if role not in (Role.EXECUTOR, Role.VISUAL, Role.VERIFIER):
        return None
    hindered = [w.message for w in turn.warnings if w.code in ("permission_denied", "empty_result")]
    return next(iter(report.faults + ([] if report.explicit else hindered)), None)


def begin(tx: Transaction, opened: Opened) -> Journal:
    if tx.open_batch():
        message = "a batch is open already, and there is one at a time"
        raise Refused("batch_open", message, to_run("batch", "status"))
    journal = Journal(tx, tx.insert(Batch(opened.baseline)))
    journal.add(opened)
    journal.save(tx)
    return journal


def current(ledger: Reader, closed_too: bool = False) -> Journal:
    """The open batch, caught up; or with `closed_too`, the last one."""
    batch = ledger.last_batch() if closed_too else ledger.open_batch()
    if batch is None:
        opening = ("batch", "open", "-f", "PLAN")
        hint = to_run(*opening)
        if ledger.last_batch():
            hint = advise("run {}, or {} for the last one's record", opening, ["batch", "status"])
        raise Refused("no_batch", "no batch is open", hint)
    journal = Journal(ledger, batch)
    journal.catch_up()
    return journal


@contextmanager
def editing(tx: Transaction) -> Iterator[Journal]:
    """The open batch, with all that is added to it saved at the end."""
    journal = current(tx)
    yield journal
    journal.save(tx)
