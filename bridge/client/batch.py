"""The `batch` commands for a Python program."""

import asyncio
import functools
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Concatenate, Literal, ParamSpec

from bridge.callers.caller import Caller
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput
from bridge.model.options import AnyPath
from bridge.phanes import referee
from bridge.util.values import as_json_data

P = ParamSpec("P")
Json = dict[str, Any]
Steps = str | Sequence[str]
"""A list of step ids, or the ids in one text with commas between them."""
Outcome = Literal["pass", "fail"]


class Batches:
    """Each method returns what its command prints with `--json`, or raises a `BridgeError`."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller

    def open(
        self,
        plan: AnyPath | Json,
        *,
        size: int = 1,
        baseline: str | None = None,
        strict: bool = False,
        continue_: bool = False,
    ) -> Json:
        """Open a batch on the plan's first steps; with `continue_`, its first uncompleted ones.

        The plan is a file's path, or a dict.
        """
        return _json(referee.open_batch(self._caller, plan, size, baseline, strict, continue_))

    def next(self) -> Json:
        """Return the batch. Its `due` lists the turns to run now."""
        return self.status()

    def status(self) -> Json:
        """Return the open batch, or else the last batch with its record."""
        return _json(referee.status(self._caller))

    def brief(self, role: str, *, steps: Steps | None = None) -> Json:
        """Return, under the key `brief`, what the bridge would add to that role's prompt."""
        return _json(referee.brief(self._caller, role, steps))

    def record(
        self,
        role: str,
        *,
        steps: Steps | None = None,
        agent: str | None = None,
        file: AnyPath | None = None,
        outcome: Outcome | None = None,
        failed_step: str | None = None,
    ) -> Json:
        """Record a turn that the bridge did not run. `file` is its report."""
        view = referee.record_turn(self._caller, role, steps, agent, file, outcome, failed_step)
        return _json(view)

    def resize(self, size: int, *, by: str, reason: str, context_heavy: bool = False) -> Json:
        """Take the planner's recommendation, unless a clamp fires."""
        return _json(referee.resize(self._caller, size, by, reason, context_heavy))

    def trigger(
        self, step: str, letter: str, *, elevate: str | None = None, decline: str | None = None
    ) -> Json:
        """Dispose of a trigger: `elevate` names an agent, and `decline` gives a reason."""
        if (elevate is None) == (decline is None):
            raise InvalidInput(
                ErrorCode.USAGE, "give one of elevate and decline", "correct the call"
            )
        return _json(referee.trigger(self._caller, step, letter, elevate, decline))

    def self_fix(self, role: str, *, step: str, diff: AnyPath, check: str) -> Json:
        """Attach a reviewer's own small fix, if the shell command `check` passes."""
        return _json(referee.self_fix(self._caller, role, step, diff, check))

    def close(self, *, early: bool = False, summary: str | None = None) -> Json:
        """Close the batch and its handles. The result has its `records` and its `receipt`."""
        return _json(referee.close_batch(self._caller, early, summary))


def _in_a_thread(
    method: Callable[Concatenate[Batches, P], Json],
) -> Callable[Concatenate["AsyncBatches", P], Coroutine[Any, Any, Json]]:
    @functools.wraps(method)
    async def awaitable(self: "AsyncBatches", /, *args: P.args, **kwargs: P.kwargs) -> Json:
        return await asyncio.to_thread(method, self._sync, *args, **kwargs)

    return awaitable


class AsyncBatches:
    """The methods of `Batches`, awaitable. Each does its work in a thread."""

    def __init__(self, caller: Caller) -> None:
        self._sync = Batches(caller)

    open = _in_a_thread(Batches.open)
    next = _in_a_thread(Batches.next)
    status = _in_a_thread(Batches.status)
    brief = _in_a_thread(Batches.brief)
    record = _in_a_thread(Batches.record)
    resize = _in_a_thread(Batches.resize)
    trigger = _in_a_thread(Batches.trigger)
    self_fix = _in_a_thread(Batches.self_fix)
    close = _in_a_thread(Batches.close)


def _json(view: Json) -> Json:
    found: Json = as_json_data(view)
    return found
