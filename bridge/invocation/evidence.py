"""What an ended invocation did, read from its files alone.

A runner that adopts a process never learns its exit status, so no runner relies on it.
"""

import os
import time
from typing import NamedTuple

from bridge.claude import judge
from bridge.claude.entries import find_transcript, modified, size_of
from bridge.claude.result import Result, plain_model, read_result
from bridge.claude.tally import Tally, last_cost_state, subagent_usage, tally
from bridge.rules.endings import Code, Fault, TurnWarning
from bridge.rules.masking import mask, secrets_of
from bridge.rules.usage import NO_USAGE, Spend, Usage
from bridge.store.files import read_end
from bridge.store.layout import HandleFiles
from bridge.store.reader import Reader
from bridge.store.rows import Generation, Invocation
from bridge.system.gate import NOT_LAUNCHED


class Evidence(NamedTuple):
    fault: Fault | None
    answer: str
    warnings: list[TurnWarning]
    spend: Spend
    """All of it, subagents included."""
    own_usage: Usage
    """The main thread's, which counts toward the generation's limit."""
    tally: Tally
    carried: Spend
    """What the session's next invocation will carry in."""
    transcript_to: int
    model: str | None
    marked_model: str | None
    context_window: int | None
    reached_model: bool
    may_have_acted: bool
    in_other_session: bool
    """The result names another session than ours."""
    printed_at: float
    last_write: float


def examine(ledger: Reader, invocation: Invocation) -> Evidence:
    handle = ledger.handle(invocation.handle_id)
    generation = ledger.generation(handle.id, invocation.generation)
    files = HandleFiles(ledger.project, handle).invocation(invocation.folder)
    secrets = secrets_of(os.environ, handle.profile)
    stderr = mask(read_end(files.stderr), secrets)
    result = read_result(files.stdout)
    transcript = find_transcript(invocation.claude_home, invocation.session_id)
    size = size_of(transcript)
    added = tally(transcript, invocation.transcript_from, size)
    carried = _carried_in(generation, invocation, transcript)
    printed_at = modified(files.stdout)
    last_write = max(invocation.started_at, printed_at, *map(modified, (files.stderr, transcript)))

    if result is None and stderr.startswith(NOT_LAUNCHED):
        cause = stderr.removeprefix(NOT_LAUNCHED)
        fault: Fault | None = Fault(Code.LAUNCH_FAILED, f"claude was not launched: {cause}")
    else:
        # "Resets 2am" is read as of when it was said, which may be long before now.
        fault = judge.fault_of(result, stderr, invocation.resumed, min(last_write, time.time()))
    # These end before a first request.
    never_ran = result is None and fault is not None and added == Tally() and _is_refusal(fault)
    spend = Spend() if never_ran else _spend(invocation, result, transcript, added, carried)
    own_usage = result.own_usage if result else added.usage
    models = _models(result, added)
    warnings = judge.warnings_of(result, stderr) if result and not fault else []
    warnings += _surprises(invocation, generation, result, added, models)
    model = models[-1] if models else generation.model
    answered = not fault or added.context_tokens is not None or own_usage != NO_USAGE
    return Evidence(
        fault=fault and fault._replace(message=mask(fault.message, secrets)),
        answer=result.answer if result and not fault else "",
        warnings=warnings,
        spend=spend,
        own_usage=own_usage,
        tally=added,
        carried=added.cost_state or carried,
        transcript_to=size,
        model=model,
        marked_model=result.with_window_mark(model) if result else None,
        context_window=result.context_window(model) if result else None,
        reached_model=answered,
        # The transcript lags, so only a result can prove that no tool ran.
        may_have_acted=answered or not (result or never_ran),
        in_other_session=_in_other_session(invocation, result),
        printed_at=printed_at,
        last_write=last_write,
    )


def _is_refusal(fault: Fault) -> bool:
    return fault.session_lost or fault.code is Code.LAUNCH_FAILED


def _in_other_session(invocation: Invocation, result: Result | None) -> bool:
    return bool(result and result.session_id and result.session_id != invocation.session_id)


def _carried_in(generation: Generation, invocation: Invocation, transcript: str | None) -> Spend:
    """The last `cost-state` before the launch, which newer versions add to all that they report.

    The ledger has it up to `read_to`, so only what someone added by hand since is searched.
    """
    launch_at = invocation.transcript_from
    if not launch_at:
        return Spend()
    known = generation.read_to <= launch_at
    start, fallback = (generation.read_to, generation.carried) if known else (0, Spend())
    return (transcript and last_cost_state(transcript, start, launch_at)) or fallback


def _spend(
    invocation: Invocation,
    result: Result | None,
    transcript: str | None,
    added: Tally,
    carried: Spend,
) -> Spend:
    if result:
        spend = result.spend.less(carried)
        return spend if result.by_model else spend._replace(usage=result.own_usage)
    if added.cost_state:
        return added.cost_state.less(carried)
    return Spend(added.usage + subagent_usage(transcript, invocation.started_at), None)


def _models(result: Result | None, added: Tally) -> list[str]:
    """The main thread's models, in order. A result tells only if it lists just one."""
    named = added.models or (list(result.by_model) if result and len(result.by_model) == 1 else [])
    return [plain_model(name[:80]) for name in named]


def _surprises(
    invocation: Invocation,
    generation: Generation,
    result: Result | None,
    added: Tally,
    models: list[str],
) -> list[TurnWarning]:
    found = []
    if others := [effort for effort in added.efforts if effort != invocation.effort]:
        message = f"launched at effort {invocation.effort}, but it ran at {others[-1]}"
        found.append(TurnWarning("effort_mismatch", message))
    if models and (first := generation.model or models[0]) != models[-1]:
        found.append(TurnWarning("model_changed", f"the model went from {first} to {models[-1]}"))
    if _in_other_session(invocation, result):
        message = f"claude answered in another session than {invocation.session_id}"
        found.append(TurnWarning("session_mismatch", message))
    return found
