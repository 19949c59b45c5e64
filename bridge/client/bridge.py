"""The use cases for a Python program."""

import math
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Self, Unpack

from bridge.api.changes.diff import Diff, diff
from bridge.api.changes.merge import Merging, have_resolved, merge
from bridge.api.changes.undo import Undoing, undo
from bridge.api.handles.approvals import decide, decide_if_open
from bridge.api.handles.close import close
from bridge.api.handles.digest import Digest, digest
from bridge.api.handles.messages import tell
from bridge.api.handles.recycle import recycle
from bridge.api.handles.retry import retry
from bridge.api.handles.set import Adjustment, set_options
from bridge.api.handles.stop import stop
from bridge.api.map import Fanout, clean_up
from bridge.api.monitor.logs import LogFollower
from bridge.api.monitor.status import find_problems, history, status, why
from bridge.api.monitor.usage import UsageReport, usage
from bridge.api.turns.deliver import collector
from bridge.api.turns.request import Terms, Verb
from bridge.api.turns.submit import submit
from bridge.api.turns.wait import RequestScope, Wait, find_turn
from bridge.callers.caller import locate
from bridge.client.batch import Batches
from bridge.diagnosis.attention import Problem
from bridge.diagnosis.history import PastTurn
from bridge.diagnosis.status import HandleStatus
from bridge.diagnosis.why import Diagnosis
from bridge.model import parsing
from bridge.model.errors import BridgeError
from bridge.model.options import AnyPath, LaunchOptions, SetOptions, Time, TurnOptions, TurnRef
from bridge.model.parsing import reference_of
from bridge.model.results import LogEntry, TurnResult
from bridge.model.tool_calls import Decision, ToolRequest
from bridge.runner.open_ledger import open_ledger

FOLLOW_S = 0.1
Prompt = str | os.PathLike[str]
OnRequest = Callable[[ToolRequest], Decision | bool | None]
"""It decides a worker's request. None leaves that open, and ends the wait."""


class Bridge:
    """The workers of one project. It holds no connection, so threads may share one.

    A turn that fails is a result, and `TurnResult.check` makes an exception of it. Everything else
    that goes wrong raises a `BridgeError`.
    """

    def __init__(
        self, project: AnyPath | None = None, *, env: Mapping[str, str] | None = None
    ) -> None:
        """Workers run in `project` by default; with none, here, in the project found from here.

        `env` is their environment, and gives the settings. By default it is this process's.
        """
        root = None if project is None else os.path.abspath(project)
        self._caller = locate(root, root, os.environ if env is None else env)
        self._spawned: set[int] = set()
        self._terms = Terms(on_spawn=self._spawned.add)
        self.batch = Batches(self._caller)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        """Stop and close the handles that it spawned. One with unmerged work stays open."""
        clean_up(self._caller, self._spawned)

    def spawn(
        self, handle: TurnRef, prompt: Prompt, **options: Unpack[LaunchOptions]
    ) -> TurnResult:
        """Start a worker on its first turn. Returns at once, with the turn queued."""
        return submit(self._caller, Verb.SPAWN, handle, prompt, options, self._terms)

    def resume(self, handle: TurnRef, prompt: Prompt, **options: Unpack[TurnOptions]) -> TurnResult:
        """Queue a worker's next turn. Returns at once."""
        return submit(self._caller, Verb.RESUME, handle, prompt, options)

    def ask(
        self,
        handle: TurnRef,
        prompt: Prompt,
        *,
        wait_for: Time | None = None,
        on_request: OnRequest | None = None,
        **options: Unpack[LaunchOptions],
    ) -> TurnResult:
        """Spawn or resume, then wait. The same prompt as an undelivered turn joins that turn.

        A worker that is spawned with `on_request` has approvals.
        """
        bound, decides = wait_bound(wait_for), on_request is not None
        turn = submit(
            self._caller, Verb.ASK, handle, prompt, options, self._terms._replace(approvals=decides)
        )
        wait = Wait(self._caller, [turn.ref], fresh=True, stops_for=request_scope(on_request))
        return self._collect(wait, bound, on_request)[0]

    def wait(
        self,
        *turns: TurnRef,
        any: bool = False,
        wait_for: Time | None = None,
        on_request: OnRequest | None = None,
    ) -> list[TurnResult]:
        """Wait for turns such as "critic" or "critic#3"; with none, for every undelivered one.

        After `wait_for` it returns them as they stand. With `any`, it returns the first to end.
        """
        wait = Wait(self._caller, references(turns), first=any, stops_for=request_scope(on_request))
        return self._collect(wait, wait_bound(wait_for), on_request)

    def result(self, turn: TurnRef) -> TurnResult:
        """A turn as it stands, without waiting."""
        with collector(self._caller) as collecting:
            return collecting.deliver([collecting.current(reference_of(turn))])[0]

    def as_completed(
        self, turns: Iterable[TurnRef], *, on_request: OnRequest | None = None
    ) -> Iterator[TurnResult]:
        """Yield these turns as they end. With no `on_request`, others must decide any requests."""
        left = self._bound(turns)
        while left:
            for turn in self._next_to_end(left, on_request):
                left.remove(turn.ref)
                yield turn

    def map(
        self,
        prompts: Iterable[Prompt],
        *,
        on_request: OnRequest | None = None,
        **options: Unpack[LaunchOptions],
    ) -> list[TurnResult]:
        """Run each prompt on a worker of its own, which then closes. The results are in order."""
        run = Fanout(self._caller, prompts, options, on_request is not None, self._spawned)
        while running := run.top_up():
            run.take(self._next_to_end(running, on_request))
        return run.finish()

    def retry(
        self,
        handle: TurnRef | None = None,
        *more: TurnRef,
        all: bool = False,
        timeout: Time | None = None,
    ) -> list[TurnResult]:
        """Queue the turns that failed or were stopped again, and those that were behind them."""
        named = references(more if handle is None else (handle, *more))
        return retry(self._caller, parsing.named_or_all(named, all), timeout)

    def diff(self, turn: TurnRef, *, stat: bool = False) -> Diff:
        """What a turn changed; for a handle with a worktree, all that is not merged."""
        return diff(self._caller, reference_of(turn), stat)

    def undo(self, turn: TurnRef, *, force: bool = False) -> Undoing:
        return undo(self._caller, reference_of(turn), force)

    def merge(self, handle: TurnRef, *, close: bool = False, force: bool = False) -> Merging:
        """On a conflict it raises Refused, and `resolve` has the worker see to that."""
        return merge(self._caller, parsing.handle_name(handle), close, force)

    def resolve(self, handle: TurnRef, *, force: bool = False) -> TurnResult:
        """Queue the turn in which a worker resolves its worktree's conflicts."""
        return have_resolved(self._caller, parsing.handle_name(handle), force)

    def approve(
        self,
        handle: str,
        request: int,
        *,
        always: bool = False,
        wait: bool = False,
        wait_for: Time | None = None,
    ) -> TurnResult:
        """Let the call run; with `always`, the same call from now on."""
        bound = optional_bound(wait, wait_for)
        turn = decide(self._caller, handle, request, Decision(True, always))
        return self._then(turn, bound)

    def deny(
        self,
        handle: str,
        request: int,
        *,
        reason: str | None = None,
        wait: bool = False,
        wait_for: Time | None = None,
    ) -> TurnResult:
        """Refuse the call. The model is told the reason, and its turn goes on."""
        bound = optional_bound(wait, wait_for)
        turn = decide(self._caller, handle, request, Decision(False, reason=reason))
        return self._then(turn, bound)

    def tell(
        self, handle: str, message: Prompt, *, wait: bool = False, wait_for: Time | None = None
    ) -> TurnResult:
        """Reach the running turn at its next step. On an idle handle this is a `resume`."""
        bound = optional_bound(wait, wait_for)
        turn, as_turn = tell(self._caller, handle, message)
        return self._then(turn, bound, follow=not as_turn)

    def set(
        self, handle: str, *, drop: Sequence[str] = (), **options: Unpack[SetOptions]
    ) -> Adjustment:
        """Change a handle from its next invocation on. It keeps its session."""
        return set_options(self._caller, handle, options, drop)

    def status(
        self, handle: str | None = None, *, all: bool = False, all_projects: bool = False
    ) -> list[HandleStatus]:
        """That handle, or every open one; with `all`, the closed ones too."""
        return status(self._caller, handle, all, _warn if all_projects else None)

    def problems(self, handle: str | None = None, *, all_projects: bool = False) -> list[Problem]:
        """What needs a person, as `status --check` has it."""
        return find_problems(self._caller, handle, _warn if all_projects else None)

    def history(
        self,
        handle: str | None = None,
        *,
        since: Time | None = None,
        failed: bool = False,
        all_projects: bool = False,
    ) -> list[PastTurn]:
        every = _warn if all_projects else None
        return list(history(self._caller, handle, since, failed, every))

    def events(
        self,
        handle: str | None = None,
        *,
        since: Time | None = None,
        last: int | None = None,
        follow: bool = False,
    ) -> Iterator[LogEntry]:
        """What `logs` shows.

        With `follow` it goes on while the handle works; with none, for ever.
        """
        follower = LogFollower(self._caller, handle, last, since)
        yield from follower.entries()
        while follow and not follower.over:
            time.sleep(FOLLOW_S)
            yield from follower.entries()

    def why(self, handle: TurnRef) -> Diagnosis:
        return why(self._caller, reference_of(handle))[0]

    def usage(self, handle: str | None = None, *, since: Time | None = None) -> UsageReport:
        return usage(self._caller, handle, since)

    def recycle(self, handle: str) -> None:
        """Retire the handle's generation, after its current turn if it is busy."""
        recycle(self._caller, handle)

    def digest(
        self, handle: str, generation: int | None = None, *, wait_for: Time | None = None
    ) -> Digest:
        """Waits for one that is being written, and raises StillRunning after `wait_for`."""
        return digest(self._caller, handle, generation, wait_bound(wait_for))

    def stop(self, *handles: TurnRef, all: bool = False) -> list[TurnResult]:
        """End the unfinished turns. On return none of their processes lives."""
        stopped = stop(self._caller, parsing.named_or_all(references(handles), all))
        with collector(self._caller) as collecting:
            return collecting.deliver(stopped)

    def close(self, *handles: TurnRef, all: bool = False, force: bool = False) -> list[str]:
        """Raises Refused while a turn is unfinished, unless `force` stops it."""
        return close(
            self._caller, parsing.named_or_all(tuple(map(parsing.handle_name, handles)), all), force
        ).closed

    def _bound(self, turns: Iterable[TurnRef]) -> list[str]:
        """Each with its number."""
        named = references([turns] if isinstance(turns, str | TurnResult) else turns)
        with open_ledger(self._caller.project) as ledger:
            found = [find_turn(ledger, one) for one in named]
            refs = (f"{ledger.handle(turn.handle_id).name}#{turn.number}" for turn in found)
            return list(dict.fromkeys(refs))

    def _next_to_end(self, turns: list[str], on_request: OnRequest | None) -> list[TurnResult]:
        stops_for: RequestScope = "own" if on_request else "none"
        wait = Wait(self._caller, turns, first=True, stops_for=stops_for, singly=True)
        while True:  # the callback may leave a request open, and still decides the others
            results = self._collect(wait, math.inf, on_request)
            if results[0].state.ended:
                return results

    def _then(self, turn: TurnResult, bound: float | None, follow: bool = False) -> TurnResult:
        if bound is None:
            return turn
        return self._collect(Wait(self._caller, [turn.ref], follow=follow), bound)[-1]

    def _collect(
        self, wait: Wait, bound: float, on_request: OnRequest | None = None
    ) -> list[TurnResult]:
        deadline = time.monotonic() + bound
        while True:
            with collector(self._caller) as collecting:
                collecting.block(wait, deadline - time.monotonic())
                results = collecting.results(wait)
                if on_request is None or not (request := own_request(results, wait)):
                    return collecting.deliver(results)
            if (answer := on_request(request)) is None:
                wait.left_open.append(request)
                on_request, deadline = None, 0.0
            else:
                decide_if_open(self._caller, request, answer)


def _warn(error: BridgeError) -> None:
    """One project that can't be read hides none of the others."""
    warnings.warn(error.message, stacklevel=2)


def references(turns: Iterable[TurnRef]) -> tuple[str, ...]:
    return tuple(map(reference_of, turns))


def request_scope(on_request: object) -> RequestScope:
    return "all" if on_request is None else "own"


def own_request(results: Sequence[TurnResult], wait: Wait) -> ToolRequest | None:
    """One that a turn ahead has made is for that turn's caller to decide."""
    own = (one for turn in results for one in turn.requests if one.ref == turn.ref)
    return next((one for one in own if one not in wait.left_open), None)


def optional_bound(wait: bool, wait_for: Time | None) -> float | None:
    """None for a caller that does not wait."""
    return wait_bound(wait_for) if wait or wait_for is not None else None


def wait_bound(wait_for: Time | None) -> float:
    if isinstance(wait_for, int | float):
        return max(0.0, wait_for)  # what is left until a deadline may be less than nothing
    return math.inf if wait_for is None else parsing.checked("wait_for", wait_for, parsing.seconds)
