"""`Bridge`, the blocking Python client."""

import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self, Unpack

from bridge.api.changes.diff import Diff, diff
from bridge.api.changes.merge import Merging, merge
from bridge.api.changes.undo import Undoing, undo, undo_merge
from bridge.api.handles.close import close
from bridge.api.handles.digest import Digest, digest
from bridge.api.handles.recycle import recycle
from bridge.api.handles.retry import retry
from bridge.api.handles.set import Adjustment, set_options
from bridge.api.handles.stop import stop
from bridge.api.map import clean_up
from bridge.api.monitor.history import history
from bridge.api.monitor.logs import LogFollower
from bridge.api.monitor.status import find_problems, status
from bridge.api.monitor.usage import UsageReport, usage
from bridge.api.monitor.why import why
from bridge.api.turns.deliver import collector
from bridge.api.turns.request import Terms, Verb
from bridge.api.turns.submit import submit
from bridge.callers.caller import locate
from bridge.client.task_files import run_task_file
from bridge.client.waiting import BlockingWaiter, references, run_blocking, wait_bound
from bridge.diagnosis.attention import Problem
from bridge.diagnosis.history import PastTurn
from bridge.diagnosis.status import HandleStatus
from bridge.diagnosis.why import Diagnosis
from bridge.git.untold import take_untold
from bridge.model import parsing
from bridge.model.errors import BridgeError
from bridge.model.options import AnyPath, LaunchOptions, SetOptions, Time, TurnOptions, TurnRef
from bridge.model.parsing import reference_of
from bridge.model.results import LogEntry, TurnResult
from bridge.model.tasks import RunResult
from bridge.model.tool_calls import Decision, ToolRequest

if TYPE_CHECKING:
    from bridge.client.batch import Batches

FOLLOW_S = 0.1
Prompt = str | os.PathLike[str]
OnRequest = Callable[[ToolRequest], Decision | bool | None]
"""A callback that decides a worker's request. None leaves the request open, and ends the wait."""


class Bridge:
    """The workers of one project. It holds no connection, so threads may share one.

    A turn that fails is a result, and `TurnResult.check` makes an exception of it. Everything else
    that goes wrong raises a `BridgeError`.
    """

    def __init__(
        self, project: AnyPath | None = None, *, env: Mapping[str, str] | None = None
    ) -> None:
        """Open `project`, or the project of the working directory. Workers run in that folder.

        `env` is the workers' environment and the source of settings. The default is `os.environ`.
        """
        root = None if project is None else os.path.abspath(project)
        self._caller = locate(root, root, os.environ if env is None else env)
        self._spawned: set[int] = set()
        self._terms = Terms(on_spawn=self._spawned.add)
        self._waiter = BlockingWaiter(self._caller)
        self._warn_of_saved_work()

    def _warn_of_saved_work(self) -> None:
        """Say where an interrupted command has saved files, as the command line does."""
        for note in list(take_untold(self._caller.project.snapshots)):
            warnings.warn(note, stacklevel=3)

    @cached_property
    def batch(self) -> "Batches":
        """The `batch` commands. They load on first use, since they need pydantic and asyncio."""
        from bridge.client.batch import Batches

        return Batches(self._caller)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        """Stop and close the handles that this client spawned, unless they have unmerged work."""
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
        return run_blocking(
            self._waiter.ask(handle, prompt, options, self._terms, wait_for, on_request)
        )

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
        return run_blocking(self._waiter.wait(turns, any, wait_for, on_request))

    def result(self, turn: TurnRef) -> TurnResult:
        """Return a turn's current result, without waiting."""
        with collector(self._caller) as collecting:
            return collecting.deliver([collecting.current(reference_of(turn))])[0]

    def as_completed(
        self, turns: Iterable[TurnRef], *, on_request: OnRequest | None = None
    ) -> Iterator[TurnResult]:
        """Yield these turns as they end. With no `on_request`, others must decide any requests."""
        left = run_blocking(self._waiter.numbered(turns))
        while left:
            for turn in run_blocking(self._waiter.next_to_end(left, on_request)):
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
        return run_blocking(self._waiter.map(prompts, options, self._spawned, on_request))

    def run(
        self,
        path: AnyPath,
        *,
        name: str | None = None,
        dry_run: bool = False,
        retry: bool = False,
        wait_for: Time | None = None,
    ) -> RunResult:
        """Turn a task file into a branch. A KeyboardInterrupt stops its workers first."""
        return run_task_file(self._caller, path, name, dry_run, retry, wait_for)

    def retry(
        self, *handles: TurnRef, all: bool = False, timeout: Time | None = None
    ) -> list[TurnResult]:
        """Queue failed or stopped turns again, with the turns that were queued behind them."""
        return retry(self._caller, parsing.named_or_all(references(handles), all), timeout)

    def diff(self, turn: TurnRef, *, stat: bool = False) -> Diff:
        """Return what a turn changed, or all the unmerged work of a handle with a worktree."""
        return diff(self._caller, reference_of(turn), stat)

    def undo(self, turn: TurnRef, *, merge: bool = False, force: bool = False) -> Undoing:
        """Take back a turn's changes or, with `merge`, the handle's last merge."""
        self._warn_of_saved_work()
        if merge:
            handle = turn if isinstance(turn, str) else parsing.handle_name(turn)
            return undo_merge(self._caller, handle, force)
        return undo(self._caller, reference_of(turn), force)

    def merge(
        self, handle: TurnRef, *, close: bool = False, force: bool = False, no_check: bool = False
    ) -> Merging:
        """Merge a worktree's work into the project. `resolve` fixes a conflict or a failure."""
        self._warn_of_saved_work()
        return merge(self._caller, parsing.handle_name(handle), close, force, no_check)

    def resolve(
        self,
        handle: TurnRef,
        *,
        force: bool = False,
        no_check: bool = False,
        close: bool = False,
        wait: bool = False,
        wait_for: Time | None = None,
    ) -> TurnResult:
        """Queue the turn in which a worker resolves its conflicts, or fixes the merged result.

        With `wait` and `close`, go on to merge when that turn is done. The result then has `merge`.
        """
        return run_blocking(self._waiter.resolve(handle, force, no_check, close, wait, wait_for))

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
        decision = Decision(True, always)
        return run_blocking(self._waiter.decide(handle, request, decision, wait, wait_for))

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
        decision = Decision(False, reason=reason)
        return run_blocking(self._waiter.decide(handle, request, decision, wait, wait_for))

    def tell(
        self, handle: str, message: Prompt, *, wait: bool = False, wait_for: Time | None = None
    ) -> TurnResult:
        """Reach the running turn at its next step. On an idle handle this is a `resume`."""
        return run_blocking(self._waiter.tell(handle, message, wait, wait_for))

    def set(
        self,
        handle: str,
        *,
        drop: Sequence[str] = (),
        accept: Sequence[str] = (),
        no_check: bool = False,
        unprotect: Sequence[str] = (),
        **options: Unpack[SetOptions],
    ) -> Adjustment:
        """Change a handle from its next invocation on. It keeps its session."""
        return set_options(self._caller, handle, options, drop, accept, no_check, unprotect)

    def status(
        self, handle: str | None = None, *, all: bool = False, all_projects: bool = False
    ) -> list[HandleStatus]:
        """Return the status of one handle, or of every open handle. `all` adds the closed ones."""
        return status(self._caller, handle, all, _warn if all_projects else None)

    def problems(self, handle: str | None = None, *, all_projects: bool = False) -> list[Problem]:
        """Return the problems that need a person, as `status --check` does."""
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
        """Yield the entries that `logs` shows.

        With `follow` it continues while the handle works, or for ever if no handle is named.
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
        """Return a digest. If it is being written, wait; after `wait_for`, raise StillRunning."""
        return digest(self._caller, handle, generation, wait_bound(wait_for))

    def stop(
        self, *handles: TurnRef, all: bool = False, reason: str | None = None
    ) -> list[TurnResult]:
        """End the unfinished turns. All their processes have ended when this returns."""
        stopped = stop(self._caller, parsing.named_or_all(references(handles), all), reason)
        with collector(self._caller) as collecting:
            return collecting.deliver(stopped)

    def close(self, *handles: TurnRef, all: bool = False, force: bool = False) -> list[str]:
        """Close handles. An unfinished turn raises Refused, unless `force` stops it.

        If files of a worktree are saved, a warning says where.
        """
        names = parsing.named_or_all(tuple(map(parsing.handle_name, handles)), all)
        done = close(self._caller, names, force)
        for note in done.notes():
            warnings.warn(note, stacklevel=2)
        return done.closed


def _warn(error: BridgeError) -> None:
    """Warn of a project that can't be read, so that the other projects are still listed."""
    warnings.warn(error.message, stacklevel=2)
