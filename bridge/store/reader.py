"""The queries that read the ledger. None of them waits for a writer."""

import os
import time
from collections.abc import Sequence
from typing import Any, TypeVar

from bridge.model.codes import ErrorCode
from bridge.model.errors import UnknownHandle, did_you_mean
from bridge.model.hints import advise
from bridge.model.states import MessageState
from bridge.store import columns, faults
from bridge.store.database import Database
from bridge.store.rows import (
    TABLES,
    Batch,
    BatchEvent,
    Event,
    Generation,
    Handle,
    Invocation,
    Location,
    Message,
    Process,
    Request,
    Run,
    Turn,
)

Row = TypeVar(
    "Row",
    Handle,
    Generation,
    Turn,
    Invocation,
    Request,
    Message,
    Process,
    Event,
    Location,
    Run,
    Batch,
    BatchEvent,
)

UNFINISHED = "state IN ('queued', 'running')"
_QUEUE = f"INDEXED BY unfinished_turns WHERE handle_id = ? AND {UNFINISHED}"
_QUEUE_ORDER = "state = 'queued', place, number"
_STOPPED_BEHIND = "WHERE handle_id = ? AND behind = ? AND state = 'stopped' ORDER BY place, number"
_SLOT_HOLDERS = (
    "SELECT handle_id FROM processes INDEXED BY running_processes"
    " WHERE ended_at IS NULL AND kind != 'worktree_setup'"
)
OF_NAME = "handle_id IN (SELECT id FROM handles WHERE name = ?)"


class Reader:
    """The read methods that `Ledger` and `Transaction` share."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.project = database.project

    def query(self, sql: str, *values: object) -> list[Any]:
        return self._database.query(sql, *values)

    def select(self, kind: type[Row], where: str, *values: object) -> list[Row]:
        names, table = columns.listed(kind._fields), TABLES[kind]
        found = self.query(f"SELECT {names} FROM {table} {where}", *values)
        try:
            return [columns.to_row(kind, row) for row in found]
        except (ValueError, TypeError, KeyError) as error:
            raise faults.unreadable_row(self.project, table, error) from error

    def first(self, kind: type[Row], where: str, *values: object) -> Row | None:
        return next(iter(self.select(kind, f"{where} LIMIT 1", *values)), None)

    def one(self, kind: type[Row], where: str, *values: object) -> Row:
        """Return a row that must exist. If it is missing, the ledger is damaged."""
        if (row := self.first(kind, where, *values)) is None:
            self._database.check_in_place()
            raise faults.damaged(self.project, f"a row of {TABLES[kind]} is missing")
        return row

    def fresh(self, row: Row) -> Row:
        return self.one(type(row), "WHERE id = ?", row.id)

    def location(self) -> Location | None:
        return self.first(Location, "")

    def has_moved(self) -> bool:
        """True if the ledger has been moved, copied or replaced since it was last used."""
        location, path = self.location(), self.project.ledger
        if location is None:
            return os.path.exists(path)
        return (location.root, location.inode) != (self.project.root, os.stat(path).st_ino)

    def handle(self, handle_id: int) -> Handle:
        return self.one(Handle, "WHERE id = ?", handle_id)

    def find_handle(self, name: str) -> Handle | None:
        """Return the latest handle of that name, which may be closed."""
        return self.first(Handle, "WHERE name = ? ORDER BY id DESC", name)

    def named_handle(self, name: str) -> Handle:
        if handle := self.find_handle(name):
            return handle
        guess = did_you_mean(name, (handle.name for handle in self.handles(closed=True)))
        raise UnknownHandle(
            ErrorCode.UNKNOWN_HANDLE,
            f"unknown handle {name} in the project {self.project.root}{guess}",
            advise("run {} to list the handles", ["status", "--all"]),
        )

    def handles(self, closed: bool = False) -> list[Handle]:
        where = "" if closed else "WHERE closed_at IS NULL"
        return self.select(Handle, f"{where} ORDER BY name, id")

    def namesakes(self, name: str) -> list[Handle]:
        return self.select(Handle, "WHERE name = ? ORDER BY id", name)

    def generation(self, handle_id: int, number: int) -> Generation:
        return self.one(Generation, "WHERE handle_id = ? AND number = ?", handle_id, number)

    def latest_generation(self, handle_id: int) -> Generation:
        return self.one(Generation, "WHERE handle_id = ? ORDER BY number DESC", handle_id)

    def predecessor(self, generation: Generation) -> Generation | None:
        where = "WHERE handle_id = ? AND number = ?"
        return self.first(Generation, where, generation.handle_id, generation.number - 1)

    def due_digest(self, handle_id: int) -> Generation | None:
        """Return the generation whose digest is due. It need not be the handle's latest."""
        where = "INDEXED BY due_digests WHERE digest_due AND handle_id = ?"
        return self.first(Generation, where, handle_id)

    def find_generation(self, name: str, number: int) -> Generation | None:
        return self.first(Generation, f"WHERE {OF_NAME} AND number = ?", name, number)

    def turn(self, handle_id: int, number: int | None) -> Turn:
        return self.one(Turn, "WHERE handle_id = ? AND number = ?", handle_id, number)

    def newest_turn(self, handle_id: int) -> Turn:
        return self.one(Turn, "WHERE handle_id = ? ORDER BY number DESC", handle_id)

    def highest_turn(self, name: str) -> int:
        newest = "SELECT max(number) FROM turns WHERE handle_id = handles.id"
        return int(
            self.query(f"SELECT max(({newest})) FROM handles WHERE name = ?", name)[0][0] or 0
        )

    def last_ended(self, handle_id: int) -> Turn | None:
        where = f"INDEXED BY turns_by_ending WHERE handle_id = ? AND NOT {UNFINISHED}"
        return self.first(Turn, f"{where} ORDER BY ending_id DESC, number DESC", handle_id)

    def stopped_behind(self, handle_id: int, number: int) -> list[Turn]:
        return self.select(Turn, _STOPPED_BEHIND, handle_id, number)

    def first_stopped_behind(self, handle_id: int, number: int) -> Turn | None:
        return self.first(Turn, _STOPPED_BEHIND, handle_id, number)

    def cause_of(self, turn: Turn) -> Turn:
        """Return the turn whose error explains this turn's ending, which may be the turn itself.

        A turn can be stopped behind one that is done, and so has no error, as under `--strict`.
        """
        ahead = self.turn(turn.handle_id, turn.behind) if turn.behind else turn
        return ahead if ahead.error else turn

    def has_delivered_after(self, turn: Turn) -> bool:
        where = "WHERE handle_id = ? AND number > ? AND delivered"
        return self.first(Turn, where, turn.handle_id, turn.number) is not None

    def turn_by_id(self, turn_id: int) -> Turn:
        return self.one(Turn, "WHERE id = ?", turn_id)

    def keyed_turn(self, name: str, key: str) -> Turn | None:
        return self.first(Turn, f"INDEXED BY turns_by_key WHERE [key] = ? AND {OF_NAME}", key, name)

    def find_turn(self, name: str, number: int) -> Turn | None:
        return self.first(Turn, f"WHERE {OF_NAME} AND number = ?", name, number)

    def latest_turns(self, generation: Generation, count: int) -> list[Turn]:
        """Return the turns that ran and ended on this generation, newest first."""
        where = f"WHERE handle_id = ? AND generation = ? AND launches AND NOT {UNFINISHED}"
        where += " ORDER BY number DESC LIMIT ?"
        return self.select(Turn, where, generation.handle_id, generation.number, count)

    def unfinished(self, handle_id: int) -> list[Turn]:
        return self.select(Turn, f"{_QUEUE} ORDER BY {_QUEUE_ORDER}", handle_id)

    def head(self, handle_id: int) -> Turn | None:
        """Return the handle's first unfinished turn."""
        return self.first(Turn, f"{_QUEUE} ORDER BY {_QUEUE_ORDER}", handle_id)

    def has_queue(self, handle_id: int) -> bool:
        return bool(self.query(f"SELECT 1 FROM turns {_QUEUE} LIMIT 1", handle_id))

    def queue_length(self, handle_id: int) -> int:
        return int(self.query(f"SELECT count(*) FROM turns {_QUEUE}", handle_id)[0][0])

    def unfinished_ids(self) -> set[int]:
        found = self.query(f"SELECT id FROM turns INDEXED BY unfinished_turns WHERE {UNFINISHED}")
        return {turn_id for (turn_id,) in found}

    def undelivered(self, handle_id: int | None = None) -> list[Turn]:
        where = "INDEXED BY undelivered_turns WHERE NOT delivered"
        where += " AND handle_id = coalesce(?, handle_id) ORDER BY id"
        return self.select(Turn, where, handle_id)

    def has_work(self, handle_id: int) -> bool:
        return bool(
            self.has_queue(handle_id)
            or self.due_digest(handle_id)
            or self.running_process(handle_id)
        )

    def running_process(self, handle_id: int) -> Process | None:
        where = "INDEXED BY running_processes WHERE ended_at IS NULL AND handle_id = ?"
        return self.first(Process, where, handle_id)

    def running_processes(self) -> list[Process]:
        return self.select(Process, "INDEXED BY running_processes WHERE ended_at IS NULL")

    def process_of(self, invocation: Invocation) -> Process:
        return self.one(Process, "WHERE id = ?", invocation.process_id)

    def invocation_of(self, process: Process) -> Invocation:
        return self.one(Invocation, "WHERE process_id = ?", process.id)

    def running(self, handle_id: int) -> Invocation | None:
        where = "INDEXED BY one_process_a_handle WHERE ended_at IS NULL AND handle_id = ?"
        return self.first(Invocation, where, handle_id)

    def in_flight(self) -> list[Invocation]:
        return self.select(Invocation, "INDEXED BY one_process_a_handle WHERE ended_at IS NULL")

    def slot_holders(self) -> list[int]:
        """Return the ids of the handles whose `claude` or check is running."""
        return [handle_id for (handle_id,) in self.query(_SLOT_HOLDERS)]

    def running_turns(self) -> list[Turn]:
        return self.select(
            Turn, f"INDEXED BY unfinished_turns WHERE {UNFINISHED} AND state = 'running'"
        )

    def slot_line(self) -> list[int]:
        """Return the ids of the handles that could launch now, in the order that they get slots.

        A running turn comes first, so that it keeps its slot between its worker and its check. Then
        come digests, while their cache is still warm, and then the other turns, oldest first.
        """
        # With `min`, SQLite takes the other columns from that row, which is the queue's head.
        heads = f"""
            SELECT handle_id, min(place * 1e9 + number), not_before, paused_at, blocked,
                CASE state WHEN 'running' THEN -1 ELSE queued_at END AS queued_at
            FROM turns INDEXED BY unfinished_turns WHERE {UNFINISHED} GROUP BY handle_id
        """
        line = f"""
            SELECT handle_id, min(since) AS first FROM (
                SELECT handle_id, 0 AS since FROM generations INDEXED BY due_digests
                WHERE digest_due
                UNION ALL
                SELECT handle_id, queued_at FROM ({heads})
                WHERE NOT blocked AND ? NOT BETWEEN paused_at AND not_before
            )
            WHERE handle_id NOT IN ({_SLOT_HOLDERS})
            GROUP BY handle_id ORDER BY first, handle_id
        """
        return [handle_id for handle_id, _ in self.query(line, time.time())]

    def invocations(self, handle_id: int) -> list[Invocation]:
        return self.select(Invocation, "WHERE handle_id = ?", handle_id)

    def has_launched(self, handle_id: int) -> bool:
        return self.first(Invocation, "WHERE handle_id = ?", handle_id) is not None

    def may_have_written_since(self, handle_id: int, moment: float) -> bool:
        where = "WHERE handle_id = ? AND (ended_at IS NULL OR (may_have_written AND ended_at > ?))"
        return self.first(Invocation, where, handle_id, moment) is not None

    def last_invocation(self, turn: Turn) -> Invocation | None:
        if not turn.launches:
            return None
        where = "WHERE handle_id = ? AND turn = ? ORDER BY id DESC"
        return self.first(Invocation, where, turn.handle_id, turn.number)

    def find_process(self, marker: str) -> Process | None:
        return self.first(Process, "WHERE marker = ?", marker)

    def oldest_since_boot(self, boot: str) -> Process | None:
        return self.first(Process, "WHERE boot = ? ORDER BY born", boot)

    def cost_since(self, moment: float, less: Sequence[int]) -> float:
        """Return the cost of the invocations that ended after `moment`, except those in `less`."""
        others = f"id NOT IN ({', '.join('?' * len(less))})"
        sql = f"SELECT total(cost_usd) FROM invocations WHERE ended_at > ? AND {others}"
        return float(self.query(sql, moment, *less)[0][0])

    def run(self, run_id: int) -> Run:
        return self.one(Run, "WHERE id = ?", run_id)

    def cost_of_run(self, run_id: int) -> float:
        """Return the cost of the ended invocations of the run's tasks."""
        sql = "SELECT total(cost_usd) FROM handles WHERE run_id = ?"
        return float(self.query(sql, run_id)[0][0])

    def event(self, event_id: int) -> Event:
        return self.one(Event, "WHERE id = ?", event_id)

    def writers_since(self, tree: str, moment: float) -> list[Invocation]:
        """Return the invocations that may have written to the tree and ended after `moment`."""
        where = "WHERE ended_at > ? AND tree = ? AND may_have_written"
        return self.select(Invocation, where, moment, tree)

    def unsent(self) -> list[Event]:
        return self.select(Event, "INDEXED BY unsent_events WHERE unsent ORDER BY id")

    def troubled_since(self, moment: float) -> list[Event]:
        where = "INDEXED BY troubled_events WHERE trouble IS NOT NULL AND (unsent OR at > ?)"
        return self.select(Event, f"{where} ORDER BY id", moment)

    def uncollected_failures(self) -> list[Turn]:
        where = "INDEXED BY undelivered_turns WHERE NOT delivered AND state = 'failed' ORDER BY id"
        return self.select(Turn, where)

    def find_request(self, handle_id: int, number: int) -> Request | None:
        return self.first(Request, "WHERE handle_id = ? AND number = ?", handle_id, number)

    def newest_request(self, name: str) -> Request | None:
        return self.first(Request, f"WHERE {OF_NAME} ORDER BY number DESC", name)

    def undecided(self) -> list[Request]:
        return self.select(Request, "INDEXED BY open_requests WHERE state = 'open' ORDER BY id")

    def requests_of(self, invocation: Invocation) -> list[Request]:
        return self.select(Request, "WHERE invocation_id = ? ORDER BY id", invocation.id)

    def messages(self, turn: Turn, state: MessageState) -> list[Message]:
        where = "WHERE handle_id = ? AND turn = ? AND state = ? ORDER BY id"
        return self.select(Message, where, turn.handle_id, turn.number, state)

    def waiting_messages(self, handle_id: int) -> list[Message]:
        return self.select(
            Message, "WHERE handle_id = ? AND state = 'waiting' ORDER BY id", handle_id
        )

    def next_invocation(self, invocation: Invocation) -> Invocation | None:
        where = "WHERE handle_id = ? AND id > ? ORDER BY id"
        return self.first(Invocation, where, invocation.handle_id, invocation.id)

    def latest_events(self, handle_id: int, count: int) -> list[Event]:
        where = "WHERE handle_id = ? ORDER BY id DESC LIMIT ?"
        return self.select(Event, where, handle_id, count)[::-1]

    def last_merge(self, handle_id: int) -> Event | None:
        """Return the event of the handle's last merge that has not been undone."""
        where = "INDEXED BY merge_events WHERE handle_id = ? AND kind IN ('merged', 'undone')"
        merges: list[Event] = []
        for event in self.select(Event, f"{where} AND turn IS NULL ORDER BY id", handle_id):
            if event.kind == "merged":
                merges.append(event)
                continue
            while merges and not (merges.pop().data or {}).get("files"):
                pass  # an undo takes back the last merge that brought any file
        return merges[-1] if merges else None

    def was_undone(self, turn: Turn) -> bool:
        where = "INDEXED BY merge_events WHERE handle_id = ? AND kind IN ('merged', 'undone')"
        return bool(self.first(Event, f"{where} AND turn = ?", turn.handle_id, turn.number))

    def warned_of(self, handle_id: int, code: str) -> list[Turn]:
        has_it = "SELECT 1 FROM json_each(warnings) WHERE json_extract(value, '$.code') = ?"
        return self.select(Turn, f"WHERE handle_id = ? AND EXISTS ({has_it})", handle_id, code)

    def find_session(self, session_id: str) -> Invocation | None:
        return self.first(Invocation, "WHERE session_id = ? ORDER BY id DESC", session_id)

    def last_batch(self) -> Batch | None:
        return self.first(Batch, "ORDER BY id DESC")

    def open_batch(self) -> Batch | None:
        batch = self.last_batch()
        return batch if batch and batch.closed_at is None else None

    def batch_events(self, batch_id: int) -> list[BatchEvent]:
        return self.select(BatchEvent, "WHERE batch_id = ? ORDER BY id", batch_id)

    def batch_turns(self, batch_id: int) -> list[Turn]:
        return self.select(Turn, "WHERE batch_id = ? ORDER BY id", batch_id)
