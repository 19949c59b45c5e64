"""Reads the ledger's history a page at a time, so that memory doesn't grow with its length."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from bridge.store.reader import OF_NAME, Reader, Row
from bridge.store.rows import Event, Invocation, Turn

_PAGE = 200
_NOT_ENDED_BEFORE = "(ended_at IS NULL OR ended_at >= ?)"


class Extent(NamedTuple):
    """The part of the history to read: a turn's, a name's or the project's, since some time."""

    name: str | None = None
    turn: int | None = None
    since: float = 0.0


def turns(ledger: Reader, name: str | None, since: float, failed: bool) -> Iterator[Turn]:
    """Yield the turns that were unfinished at some time after `since`, oldest first."""
    where, values = _rows_of(name, None)
    where += " AND state = 'failed'" if failed else ""
    if not since:
        yield from _paged(ledger, Turn, where, values)
        return
    recent = "INDEXED BY turns_by_time WHERE coalesce(ended_at, queued_at + run_s) >= ?"
    ids = ledger.unfinished_ids()
    ids.update(one for (one,) in ledger.query(f"SELECT id FROM turns {recent}", since))
    in_order = sorted(ids)
    for start in range(0, len(in_order), _PAGE):
        page = in_order[start : start + _PAGE]
        chosen = f"id IN ({', '.join('?' * len(page))})"
        yield from ledger.select(Turn, f"WHERE {where} AND {chosen} ORDER BY id", *values, *page)


def digest_cost(ledger: Reader, name: str | None, since: float) -> float:
    """Return the cost of the digests that ended after `since`. It belongs to no turn."""
    where, values = _rows_of(name, None)
    where += " AND turn IS NULL AND ended_at >= ?"
    sql = f"SELECT total(cost_usd) FROM invocations WHERE {where}"
    return float(ledger.query(sql, *values, since)[0][0])


def events(
    ledger: Reader, extent: Extent, after: int = 0, newest_first: bool = False
) -> Iterator[Event]:
    where, values = _rows_of(extent.name, extent.turn)
    where += " AND at >= ?"
    return _paged(ledger, Event, where, [*values, extent.since], after, newest_first)


def invocations(
    ledger: Reader, extent: Extent, after: int = 0, newest_first: bool = False
) -> Iterator[Invocation]:
    where, values = _rows_of(extent.name, extent.turn)
    where += f" AND {_NOT_ENDED_BEFORE}"
    return _paged(ledger, Invocation, where, [*values, extent.since], after, newest_first)


def invocations_of(ledger: Reader, handle_id: int, since: float) -> Iterator[Invocation]:
    return _paged(ledger, Invocation, f"handle_id = ? AND {_NOT_ENDED_BEFORE}", [handle_id, since])


def _rows_of(name: str | None, turn: int | None) -> tuple[str, list[object]]:
    """Return the SQL condition and its values for the rows of a turn, of a name, or of all.

    The unary plus makes SQLite scan by id, where an index would have it sort for every page.
    """
    if name is None:
        return "TRUE", []
    if turn is None:
        return f"+{OF_NAME}", [name]
    return f"+{OF_NAME} AND turn = ?", [name, turn]


def _paged(
    ledger: Reader,
    kind: type[Row],
    where: str,
    values: list[object],
    after: int = 0,
    newest_first: bool = False,
) -> Iterator[Row]:
    beyond, order = ("<", "DESC") if newest_first else (">", "ASC")
    last = math.inf if newest_first else after
    sql = f"WHERE {where} AND id {beyond} ? ORDER BY id {order} LIMIT {_PAGE}"
    while page := ledger.select(kind, sql, *values, last):
        yield from page
        if len(page) < _PAGE:  # A follower gets the rows that are added meanwhile in its next read.
            return
        last = page[-1].id
