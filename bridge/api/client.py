"""The use cases for a Python program."""

import math
import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Unpack

from bridge.api import accounting, adjusting, control, digests, steering, views
from bridge.api.adjusting import Adjustment
from bridge.api.collecting import collector
from bridge.api.following import Following
from bridge.api.options import AnyPath, LaunchOptions, SetOptions, Time, TurnOptions
from bridge.api.submit import Verb, submit
from bridge.api.waiting import Wait
from bridge.callers.caller import locate
from bridge.diagnosis.attention import Problem
from bridge.diagnosis.history import PastTurn
from bridge.diagnosis.status import HandleStatus
from bridge.diagnosis.why import Diagnosis
from bridge.rules import parsing
from bridge.rules.calls import Decision, ToolRequest
from bridge.rules.errors import BridgeError
from bridge.rules.results import LogEntry, TurnResult

FOLLOW_S = 0.1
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
        self._caller = locate(root, root, os.environ if env is None else env, may_fork=False)

    def spawn(self, handle: str, prompt: str, **options: Unpack[LaunchOptions]) -> TurnResult:
        """Start a worker on its first turn. Returns at once, with the turn queued."""
        return submit(self._caller, Verb.SPAWN, handle, prompt, options)

    def resume(self, handle: str, prompt: str, **options: Unpack[TurnOptions]) -> TurnResult:
        """Queue a worker's next turn. Returns at once."""
        return submit(self._caller, Verb.RESUME, handle, prompt, options)

    def ask(
        self,
        handle: str,
        prompt: str,
        *,
        wait_for: Time | None = None,
        on_request: OnRequest | None = None,
        **options: Unpack[LaunchOptions],
    ) -> TurnResult:
        """Spawn or resume, then wait. The same prompt as an undelivered turn joins that turn.

        A worker that is spawned with `on_request` has approvals.
        """
        bound, decides = wait_bound(wait_for), on_request is not None
        turn = submit(self._caller, Verb.ASK, handle, prompt, options, approvals=decides)
        wait = Wait(self._caller, [turn.ref], fresh=True, own_requests_only=decides)
        return self._collect(wait, bound, on_request)[0]

    def wait(
        self,
        *turns: str,
        any: bool = False,
        wait_for: Time | None = None,
        on_request: OnRequest | None = None,
    ) -> list[TurnResult]:
        """Wait for turns such as "critic" or "critic#3"; with none, for every undelivered one.

        After `wait_for` it returns them as they stand. With `any`, it returns the first to end.
        """
        wait = Wait(self._caller, turns, first=any, own_requests_only=on_request is not None)
        return self._collect(wait, wait_bound(wait_for), on_request)

    def result(self, turn: str) -> TurnResult:
        """A turn as it stands, without waiting."""
        with collector(self._caller) as collecting:
            return collecting.deliver([collecting.current(turn)])[0]

    def retry(self, handle: str, *, timeout: Time | None = None) -> list[TurnResult]:
        """Queue the turn that failed or was stopped again, and those that were behind it."""
        return control.retry(self._caller, handle, timeout)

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
        turn = steering.decide(self._caller, handle, request, Decision(True, always))
        return self._then(turn, wait, wait_for)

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
        turn = steering.decide(self._caller, handle, request, Decision(False, reason=reason))
        return self._then(turn, wait, wait_for)

    def tell(
        self, handle: str, message: str, *, wait: bool = False, wait_for: Time | None = None
    ) -> TurnResult:
        """Reach the running turn at its next step. On an idle handle this is a `resume`."""
        turn, as_turn = steering.tell(self._caller, handle, message)
        return self._then(turn, wait, wait_for, follow=not as_turn)

    def set(
        self, handle: str, *, drop: Sequence[str] = (), **options: Unpack[SetOptions]
    ) -> Adjustment:
        """Change a handle from its next invocation on. It keeps its session."""
        return adjusting.adjust(self._caller, handle, options, drop)

    def status(
        self, handle: str | None = None, *, all: bool = False, all_projects: bool = False
    ) -> list[HandleStatus]:
        """That handle, or every open one; with `all`, the closed ones too."""
        return views.status(self._caller, handle, all, _warn if all_projects else None)

    def problems(self, handle: str | None = None, *, all_projects: bool = False) -> list[Problem]:
        """What needs a person, as `status --check` has it."""
        return views.problems(self._caller, handle, _warn if all_projects else None)

    def history(
        self,
        handle: str | None = None,
        *,
        since: Time | None = None,
        failed: bool = False,
        all_projects: bool = False,
    ) -> list[PastTurn]:
        every = _warn if all_projects else None
        return list(views.history(self._caller, handle, since, failed, every))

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
        following = Following(self._caller, handle, last, since)
        yield from following.entries()
        while follow and not following.over:
            time.sleep(FOLLOW_S)
            yield from following.entries()

    def why(self, handle: str) -> Diagnosis:
        return views.why(self._caller, handle)[0]

    def usage(
        self, handle: str | None = None, *, since: Time | None = None
    ) -> accounting.UsageReport:
        return accounting.usage(self._caller, handle, since)

    def recycle(self, handle: str) -> None:
        """Retire the handle's generation, after its current turn if it is busy."""
        control.recycle(self._caller, handle)

    def digest(
        self, handle: str, generation: int | None = None, *, wait_for: Time | None = None
    ) -> digests.Digest:
        """Waits for one that is being written, and raises StillRunning after `wait_for`."""
        return digests.digest(self._caller, handle, generation, wait_bound(wait_for))

    def stop(self, *handles: str, all: bool = False) -> list[TurnResult]:
        """End the unfinished turns. On return none of their processes lives."""
        stopped = control.stop(self._caller, parsing.named_or_all(handles, all))
        with collector(self._caller) as collecting:
            return collecting.deliver(stopped)

    def close(self, *handles: str, all: bool = False, force: bool = False) -> list[str]:
        """Raises Refused while a turn is unfinished, unless `force` stops it."""
        return control.close(self._caller, parsing.named_or_all(handles, all), force)

    def _then(
        self, turn: TurnResult, wait: bool, wait_for: Time | None, follow: bool = False
    ) -> TurnResult:
        if not wait and wait_for is None:
            return turn
        return self._collect(Wait(self._caller, [turn.ref], follow=follow), wait_bound(wait_for))[
            -1
        ]

    def _collect(
        self, wait: Wait, bound: float, on_request: OnRequest | None = None
    ) -> list[TurnResult]:
        deadline = time.monotonic() + bound
        while True:
            with collector(self._caller) as collecting:
                collecting.block(wait, deadline - time.monotonic())
                results = collecting.results(wait)
                if on_request is None or not (request := own_request(results)):
                    return collecting.deliver(results)
            if (answer := on_request(request)) is None:
                on_request, deadline = None, 0.0
            else:
                steering.decide_if_open(self._caller, request, answer)


def _warn(error: BridgeError) -> None:
    """One project that can't be read hides none of the others."""
    warnings.warn(error.message, stacklevel=2)


def own_request(results: Sequence[TurnResult]) -> ToolRequest | None:
    """One that a turn ahead has made is for that turn's caller to decide."""
    return next((one for turn in results for one in turn.requests if one.ref == turn.ref), None)


def wait_bound(wait_for: Time | None) -> float:
    if isinstance(wait_for, int | float):
        return max(0.0, wait_for)  # what is left until a deadline may be less than nothing
    return math.inf if wait_for is None else parsing.checked("wait_for", wait_for, parsing.seconds)
