"""The shared budgets: a project's for any 24 hours, and a run's for all its tasks."""

import time
from contextlib import suppress

from bridge.invocation.live_progress import progress_of
from bridge.model.codes import ErrorCode
from bridge.model.endings import Fault
from bridge.model.errors import InvalidInput, Refused
from bridge.model.hints import advise
from bridge.model.settings import Settings
from bridge.rules.ending_hints import RAISE_PROJECT_BUDGET
from bridge.store.config import load_settings
from bridge.store.project import Project
from bridge.store.reader import Reader
from bridge.store.rows import Handle
from bridge.util.formatting import dollars

_WINDOW_S = 24 * 3600


def spent(ledger: Reader) -> float:
    """Return what ended and running invocations have spent in the last 24 hours."""
    running = ledger.in_flight()
    ended = ledger.cost_since(time.time() - _WINDOW_S, less=[one.id for one in running])
    return round(ended + sum(progress_of(ledger, one).cost_usd for one in running), 8)


def limit(project: Project, settings: Settings) -> float | None:
    """Return the budget of these settings, or a lower one that the file has been given since."""
    budgets = [settings.budget]
    if not settings.is_from_variable("budget"):
        with suppress(InvalidInput):  # The next command reports a faulty file.
            budgets.append(load_settings(project, {}).budget)
    return min(filter(None, budgets), default=None)


def spent_by_run(ledger: Reader, run_id: int) -> float:
    running = [one for one in ledger.in_flight() if ledger.handle(one.handle_id).run_id == run_id]
    ended = ledger.cost_of_run(run_id)
    return round(ended + sum(progress_of(ledger, one).cost_usd for one in running), 8)


def has_limit(ledger: Reader, handle: Handle) -> bool:
    """True if the handle has a shared budget. Unlike `left`, this adds up no spend."""
    of_its_run = handle.run_id and ledger.run(handle.run_id).budget
    return bool(of_its_run or limit(ledger.project, handle.settings))


def left(ledger: Reader, handle: Handle) -> float | None:
    """Return the least that is left of the handle's shared budgets, or None if it has none."""
    amounts = []
    if (budget := limit(ledger.project, handle.settings)) is not None:
        amounts.append(budget - spent(ledger))
    if handle.run_id and (budget := ledger.run(handle.run_id).budget):
        amounts.append(budget - spent_by_run(ledger, handle.run_id))
    return min(amounts, default=None)


def exhausted(ledger: Reader, settings: Settings, run_id: int | None) -> Fault | None:
    """Return a fault if the project's budget, or that run's, is used up."""
    if message := used_up(ledger, settings):
        return Fault(ErrorCode.BUDGET, message)
    budget = ledger.run(run_id).budget if run_id else None
    if not (run_id and budget) or (total := spent_by_run(ledger, run_id)) < budget:
        return None
    message = f"the run has spent {dollars(total)} of its {dollars(budget)}"
    return Fault(ErrorCode.BUDGET, message)


def used_up(ledger: Reader, settings: Settings) -> str | None:
    """Return a message if the budget is used up, or None if it is not."""
    budget = limit(ledger.project, settings)
    if budget is None or (total := spent(ledger)) < budget:
        return None
    return f"the project has spent {dollars(total)} of its {dollars(budget)} in 24 hours"


def uncounted(ledger: Reader, handle: Handle) -> str | None:
    """Return why the handle can't use an API that counts no tokens, or None if it has no budget."""
    if not (handle.profile.max_cost or has_limit(ledger, handle)):
        return None
    return f"the API reports no tokens for {handle.name}, so its budget can't be kept"


def unmeasurable(ledger: Reader, handle: Handle) -> Fault | None:
    """Return a fault if the handle has a budget, and its API counts no tokens."""
    if not handle.unknown_costs:
        return None
    generation = ledger.latest_generation(handle.id)
    if generation.meter.context_tokens is None:
        generation = ledger.predecessor(generation) or generation
    if generation.meter.context_tokens != 0 or not (message := uncounted(ledger, handle)):
        return None
    fork = ["spawn", f"{handle.name[:60]}-2", "PROMPT", "--from", handle.name]
    return Fault(ErrorCode.BUDGET, message, hint=advise("once it reports them, run {}", fork))


def refusal(ledger: Reader, settings: Settings) -> Refused | None:
    """Return the error that refuses new work, if the budget is used up."""
    hint = advise(f"see {{}}; {RAISE_PROJECT_BUDGET}", ["usage", "--since", "24h"])
    message = used_up(ledger, settings)
    return Refused(ErrorCode.BUDGET, message, hint) if message else None
