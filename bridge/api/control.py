"""Steering a handle between turns: `retry`, `recycle`, `stop` and `close`."""

import time
from collections.abc import Sequence

from bridge.api.caller import Caller, refuse_workers
from bridge.api.submit import check_may_work
from bridge.rules import parsing
from bridge.rules.effort import higher
from bridge.rules.endings import Attempts, Code, Fault
from bridge.rules.errors import BridgeError, Refused
from bridge.rules.recycling import RetireReason
from bridge.rules.results import TurnResult
from bridge.rules.states import TurnState
from bridge.runner import generations, handoff, turns
from bridge.runner.recovery import process_of, recover_orphans
from bridge.runner.start import needs_runner, start_runner
from bridge.store.files import set_aside
from bridge.store.layout import HandleFiles
from bridge.store.ledger import Ledger
from bridge.store.reports import turn_result
from bridge.store.rows import Handle, Invocation, Turn
from bridge.store.settings import load_settings
from bridge.system.identity import is_alive


def retry(caller: Caller, name: str, timeout: object = None) -> list[TurnResult]:
    """Queue the last turn that failed or was stopped again, and those that were behind it."""
    settings = load_settings(caller.project, caller.env)
    limit = None if timeout is None else parsing.checked("--timeout", timeout, parsing.time_limit)
    with Ledger(caller.project) as ledger:
        handle = _for_more_work(caller, ledger, name)
        with ledger.transaction():
            check_may_work(ledger.fresh(handle))
            handle = ledger.update(ledger.fresh(handle), settings=settings)
            again = [_requeue(ledger, handle, t, limit) for t in _to_retry(ledger, handle)]
            results = [turn_result(ledger, turn) for turn in again]
        _attend(caller, ledger, handle)
    return results or _nothing_to_retry(handle)


def recycle(caller: Caller, name: str) -> tuple[str, int, bool]:
    """The name, the generation that retires, and whether there is any to: a cold one stays."""
    load_settings(caller.project, caller.env)
    with Ledger(caller.project) as ledger:
        handle = _for_more_work(caller, ledger, name)
        with ledger.transaction():
            check_may_work(ledger.fresh(handle))
            generation, queue = ledger.generation(handle.id), ledger.unfinished(handle.id)
            if queue and not generation.retired:
                ledger.update(generation, recycle_asked=True)
            elif generation.warm and not generation.retired:
                generations.retire(ledger, generation, RetireReason.MANUAL)
        _attend(caller, ledger, handle)
    return handle.name, generation.number, bool(queue or generation.warm)


def stop(caller: Caller, names: Sequence[str] | None) -> list[TurnResult]:
    """End the unfinished turns of these handles, or of all. On return nothing of them runs."""
    with Ledger(caller.project) as ledger:
        recover_orphans(ledger)
        with ledger.transaction():
            handles = _chosen(ledger, names)
            stopped = [turn for handle in handles for turn in _halt(ledger, handle)]
        end_cut_invocations(ledger, handles)
        return [turn_result(ledger, ledger.fresh(turn)) for turn in stopped]


def close(caller: Caller, names: Sequence[str] | None, force: bool) -> list[str]:
    """Close these handles, or all: every one, or none if one is busy. Returns their names."""
    with Ledger(caller.project) as ledger:
        recover_orphans(ledger)
        with ledger.transaction():
            handles = _chosen(ledger, names)
            close_handles(ledger, handles, force)
        end_cut_invocations(ledger, handles)
    return [handle.name for handle in handles]


def close_handles(ledger: Ledger, handles: list[Handle], force: bool) -> None:
    """Inside a transaction. A digest request that this cuts is ended by `end_cut_invocations`."""
    for handle in handles:
        if not force and (queue := ledger.unfinished(handle.id)):
            raise Refused(
                "turn_unfinished",
                f"{handle.name}#{queue[0].number} is still {queue[0].state}",
                f"run `phanes-bridge wait {handle.name}`, or close it with --force",
            )
    for handle in handles:
        if handle.closed_at is None:
            turns.close(ledger, handle)
        _halt(ledger, handle)


def _for_more_work(caller: Caller, ledger: Ledger, name: str) -> Handle:
    handle = ledger.named_handle(parsing.handle_name(name))
    refuse_workers(caller, ledger)
    recover_orphans(ledger)
    return handle


def _attend(caller: Caller, ledger: Ledger, handle: Handle) -> None:
    with ledger.transaction():
        unattended = needs_runner(ledger, handle.id)
    if unattended:
        start_runner(ledger, handle, caller.env, caller.may_fork)


def _to_retry(ledger: Ledger, handle: Handle) -> list[Turn]:
    last = ledger.turn(handle.id)
    if not last.state.ended or last.state is TurnState.DONE:
        return []
    run = ledger.turns_from(handle.id, last.behind or last.number)
    # The first may still be ending, or may have finished just as it was being stopped.
    return [] if not run[0].state.ended else [t for t in run if t.state is not TurnState.DONE]


def _nothing_to_retry(handle: Handle) -> list[TurnResult]:
    raise Refused(
        "nothing_to_retry",
        f"the last turn of {handle.name} has neither failed nor been stopped",
        f"run `phanes-bridge wait {handle.name}`",
    )


def _requeue(ledger: Ledger, handle: Handle, turn: Turn, timeout: float | None) -> Turn:
    if turn.role:
        from bridge.api.roles import give_role_again

        give_role_again(ledger, handle, turn)
    set_aside(HandleFiles(ledger.project, handle).report(turn.number))
    ledger.log(handle.id, "retried", f"{handle.name}#{turn.number} is queued again on request")
    return ledger.move(
        turn,
        TurnState.QUEUED,
        effort=higher(turn.effort, handle.effort),
        timeout=timeout or turn.timeout,
        queued_at=time.time(),
        attempts=Attempts(),
        not_before=0.0,
        run_s=0.0,
        error=None,
        retired=None,
        behind=None,
        report_path=None,
        delivered=False,
    )


def _chosen(ledger: Ledger, names: Sequence[str] | None) -> list[Handle]:
    if names is None:
        ending = [ledger.handle(invocation.handle_id) for invocation in ledger.in_flight()]
        return ledger.handles() + [handle for handle in ending if handle.closed_at is not None]
    return [ledger.named_handle(name) for name in dict.fromkeys(map(parsing.handle_name, names))]


def _halt(ledger: Ledger, handle: Handle) -> list[Turn]:
    """Commit the stop, so that it holds even if we die before the process is ended."""
    queue, invocation = ledger.unfinished(handle.id), ledger.running(handle.id)
    if invocation and not invocation.cut:
        ledger.update(invocation, cut=Code.STOPPED, cut_at=time.time())
    if queue and queue[0].state is TurnState.RUNNING:
        turns.stop_behind(ledger, handle, queue[0])
    elif queue:
        turns.end(ledger, queue[0], Fault(Code.STOPPED, "it was stopped while queued"))
    if not invocation and (generation := ledger.generation(handle.id)).digest_due:
        handoff.fall_back(ledger, generation, "it was stopped")
    return queue


def end_cut_invocations(ledger: Ledger, handles: list[Handle]) -> None:
    ids = {handle.id for handle in handles}
    cut: list[Invocation] = [i for i in ledger.in_flight() if i.cut and i.handle_id in ids]
    if not cut:
        return
    from concurrent.futures import ThreadPoolExecutor

    from bridge.runner.settle import settle
    from bridge.runner.watch import end_processes

    with ThreadPoolExecutor(len(cut)) as pool:
        list(pool.map(end_processes, cut))
    survivors = [invocation.pid for invocation in cut if is_alive(process_of(invocation))]
    for invocation in cut:
        if invocation.pid not in survivors:
            settle(ledger, invocation, watched=True)
    if survivors:
        message = (
            f"claude (pid {survivors[0]}) outlived KILL: it is another user's, or in the kernel"
        )
        raise BridgeError("still_alive", message, "run `phanes-bridge why`")
