"""Reading what an ended invocation did, from its files alone.

A runner that adopts a process never learns its exit status, so nothing here relies on that.
"""

import os
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bridge.claude.launch import mcp_config
from bridge.claude.outcome import ending
from bridge.claude.outcome.answer import AnswerTracker, whole_answer
from bridge.claude.outcome.denials import Denial
from bridge.claude.outcome.result import Result, plain_model, read_result
from bridge.claude.outcome.warnings import warnings_of
from bridge.claude.transcript.entries import (
    find_transcript,
    modified,
    size_of,
    subagent_transcripts,
)
from bridge.claude.transcript.token_usage import (
    TranscriptUsage,
    UsageCounter,
    entries_in,
    last_cost_state,
)
from bridge.invocation import denied_calls
from bridge.invocation.live_progress import progress_of
from bridge.model.codes import ErrorCode, WarningCode
from bridge.model.endings import Fault, TurnWarning
from bridge.model.states import Job
from bridge.model.tool_calls import Call
from bridge.model.usage import NO_USAGE, Spend, Usage
from bridge.rules.digest import without_remarks
from bridge.rules.ending_hints import unavailable_fault
from bridge.rules.masking import Secret, mask, without
from bridge.store.disk_full import is_short
from bridge.store.files import read_end, read_text
from bridge.store.layout import HandleFiles, invocation_files
from bridge.store.reader import Reader
from bridge.store.rows import Generation, Handle, Invocation
from bridge.system.gate import NOT_LAUNCHED
from bridge.util.values import with_texts

_STDERR_BYTES = 4096
_DENIED_CHARS = 2000


class Outcome(NamedTuple):
    fault: Fault | None
    answer: str
    data: object
    warnings: list[TurnWarning]
    notices: list[str]
    """The first lines of its stderr, if the invocation still answered."""
    denied: list[Call]
    denials: list[Denial]
    """The same calls with their reasons, after those of the tries that broke off before it."""
    added_context: list[str] | None
    """What hooks told the model; None if the transcript is not understood."""
    spend: Spend
    """The whole spend, including that of subagents."""
    cost_partial: bool
    own_usage: Usage
    """The main thread's usage, which counts toward the generation's limit."""
    transcript_usage: TranscriptUsage
    carried: Spend
    """The spend that the session's next invocation will include in its own report."""
    transcript_to: int
    model: str | None
    model_id: str | None
    """The model as `--model` must name it."""
    context_window: int | None
    reached_model: bool
    may_have_acted: bool
    in_other_session: bool
    printed_at: float
    last_write: float


def read_outcome(ledger: Reader, invocation: Invocation) -> Outcome:
    """Read the invocation's outcome. An unreadable result fails its turn, and raises nothing."""
    stdout = invocation_files(ledger, invocation).stdout
    try:
        return _read_outcome(ledger, invocation, read_result(stdout), None)
    except (MemoryError, RecursionError, OSError) as error:
        unreadable = Fault(ErrorCode.NO_RESULT, f"its result can't be read: {error!r}")
    return _read_outcome(ledger, invocation, None, unreadable)


def _read_outcome(
    ledger: Reader, invocation: Invocation, result: Result | None, fault: Fault | None
) -> Outcome:
    handle = ledger.handle(invocation.handle_id)
    generation = ledger.generation(handle.id, invocation.generation)
    files = HandleFiles(ledger.project, handle).invocation(invocation.folder)
    secrets = handle.secrets(os.environ)
    stderr = mask(read_end(files.stderr), secrets)
    transcript = find_transcript(invocation.claude_home, invocation.session_id)
    size = size_of(transcript)
    added, tracker = _read_transcript(invocation, transcript, size)
    if result and result.num_turns == 0 and _subagent_gave(result.result, invocation, transcript):
        result = result._replace(num_turns=1)
    carried = _carried_in(generation, invocation, transcript)
    printed_at = modified(files.stdout)
    last_write = max(invocation.started_at, printed_at, *map(modified, (files.stderr, transcript)))

    # A full disk can keep a `claude` that ended in good order from printing.
    recovered = not result and tracker.finished and (added.cost_state or is_short(ledger.project))
    if not (fault or recovered):
        fault = _fault(invocation, result, stderr, tracker, last_write)
    fault = fault or _lacked_an_option(handle, invocation, tracker)
    fault = fault or _lost_a_guard(invocation, tracker, transcript)
    if not fault and invocation.has_schema and (result is None or result.structured_output is None):
        fault = Fault(ErrorCode.NO_STRUCTURED_OUTPUT, "it gave no answer in the form of its schema")
    # A refusal to start comes before the first request, so it costs nothing.
    never_ran = (
        result is None and fault is not None and added == TranscriptUsage() and _is_refusal(fault)
    )
    spend = Spend() if never_ran else _spend(ledger, invocation, result, added, carried)
    if added.context_tokens == 0 and not spend.cost_usd:  # the API counts no tokens
        spend = spend._replace(cost_usd=None)
    # A result omits the reply that broke its budget, and replies before a background task ended.
    own_usage = max(result.own_usage, added.usage, key=sum) if result else added.usage
    models = _models(result, added)
    answer = "" if fault else whole_answer(result, tracker)
    if invocation.job is Job.DIGEST:
        answer = without_remarks([*tracker.before_tools, answer])
    earlier = [] if fault else denied_calls.of_earlier_tries(ledger, handle, invocation)
    may_be_denied = tracker.called_tool or not result or result.permission_denials
    own = denied_calls.of_invocation(ledger, handle, invocation, result) if may_be_denied else []
    denials = [one._replace(call=_as_kept(one.call, secrets)) for one in (*earlier, *own)]
    denied = [one.call for one in denials]
    if invocation.turn and not (fault or answer.strip() or tracker.called_tool or denied):
        fault = Fault(ErrorCode.NO_RESULT, "the model neither answered nor called a tool")
    warnings = [] if fault else list(warnings_of(result, tracker, answer, denied))
    warnings += _surprises(invocation, generation, result, added, models)
    notices = "" if fault or not stderr else mask(read_text(files.stderr, _STDERR_BYTES), secrets)
    model = models[-1] if models else generation.model
    answered = not fault or added.context_tokens is not None or own_usage != NO_USAGE
    return Outcome(
        fault=fault and fault._replace(message=mask(fault.message, secrets)),
        answer=answer,
        data=result.structured_output if result else None,
        warnings=[one._replace(message=mask(one.message, secrets)) for one in warnings],
        notices=[line.strip() for line in notices.splitlines() if line.strip()],
        denied=denied[len(earlier) :],
        denials=denials,
        added_context=tracker.added_context if tracker.took_prompt else None,
        spend=spend,
        cost_partial=not (never_ran or result or added.cost_state) or spend.cost_usd is None,
        own_usage=own_usage,
        transcript_usage=added,
        carried=added.cost_state or (Spend() if invocation.forked else carried),
        transcript_to=size,
        model=model,
        model_id=result.model_id(models[0] if models else None) if result else None,
        context_window=result.context_window(model) if result else None,
        reached_model=answered,
        # The transcript lags, so only a result can prove that no tool ran.
        may_have_acted=answered or not (result or never_ran),
        in_other_session=_in_other_session(invocation, result),
        printed_at=last_write if recovered else printed_at,
        last_write=last_write,
    )


def _read_transcript(
    invocation: Invocation, path: str | None, size: int
) -> tuple[TranscriptUsage, AnswerTracker]:
    counter, tracker = UsageCounter(), AnswerTracker()
    for entry in entries_in(path, invocation.transcript_from, size, invocation.own_since):
        counter.read(entry)
        tracker.read(entry)
    return counter.total, tracker


def _subagent_gave(answer: str, invocation: Invocation, transcript: str | None) -> bool:
    """True if a subagent finished with this answer.

    A skill with `context: fork` runs in one, and its result counts no turn, as a blocked one does.
    """
    return any(
        tracker.finished and tracker.answers[-1].split() == answer.split()
        for tracker in _subagents(invocation, transcript)
    )


def _subagents(invocation: Invocation, transcript: str | None) -> Iterator[AnswerTracker]:
    for path in subagent_transcripts(transcript, invocation.started_at) if transcript else ():
        tracker = AnswerTracker()
        for entry in entries_in(path, 0, None, invocation.started_at):
            tracker.read(entry)
        yield tracker


def _lost_a_guard(
    invocation: Invocation, own: AnswerTracker, transcript: str | None
) -> Fault | None:
    if invocation.job is Job.TURN:
        for tracker in (own, *(_subagents(invocation, transcript) if own.called_tool else ())):
            if tracker.broken_guard:
                return Fault(ErrorCode.RESTRICTION_LOST, tracker.broken_guard)
    return None


def _fault(
    invocation: Invocation,
    result: Result | None,
    stderr: str,
    tracker: AnswerTracker,
    last_write: float,
) -> Fault | None:
    if result is None and stderr.startswith(NOT_LAUNCHED):
        cause = stderr.removeprefix(NOT_LAUNCHED)
        return Fault(ErrorCode.LAUNCH_FAILED, f"claude was not launched: {cause}")
    # "Resets 2am" is read as of when it was said, which may be long before now.
    said_at = min(last_write, time.time())
    return ending.fault_of(
        result, stderr, invocation.resumed or invocation.forked, said_at, tracker
    )


def _as_kept(call: Call, secrets: Sequence[Secret]) -> Call:
    def kept(text: str) -> str:
        return without(text if len(text) <= _DENIED_CHARS else text[:_DENIED_CHARS] + "…", secrets)

    return Call(call.tool, with_texts(call.input, kept))


def _lacked_an_option(
    handle: Handle, invocation: Invocation, tracker: AnswerTracker
) -> Fault | None:
    """Return a fault for what the check before the launch could not foresee."""
    if invocation.job is not Job.TURN:
        return None
    if invocation.model_asked and tracker.replaced_model:
        return unavailable_fault(handle.name, tracker.replaced_model)
    for server in tracker.failed_servers:
        if server in mcp_config.servers(handle.profile):
            return unavailable_fault(handle.name, mcp_config.failure(server))
    return None


def _is_refusal(fault: Fault) -> bool:
    return fault.session_lost or fault.code is ErrorCode.LAUNCH_FAILED


def _in_other_session(invocation: Invocation, result: Result | None) -> bool:
    return bool(result and result.session_id and result.session_id != invocation.session_id)


def _carried_in(generation: Generation, invocation: Invocation, transcript: str | None) -> Spend:
    """Return the last `cost-state` before the launch, which newer versions add to their totals.

    The ledger knows it up to `read_to`, so only turns taken by hand since then are searched.
    """
    launch_at = invocation.transcript_from
    if invocation.forked:
        return invocation.inherited
    if not launch_at:
        return Spend()
    known = generation.read_to <= launch_at
    start, fallback = (generation.read_to, generation.carried) if known else (0, Spend())
    return (transcript and last_cost_state(transcript, start, launch_at)) or fallback


def _spend(
    ledger: Reader,
    invocation: Invocation,
    result: Result | None,
    added: TranscriptUsage,
    carried: Spend,
) -> Spend:
    if result:
        spend = result.spend.less(carried if added.is_cumulative else Spend())
        return spend if result.by_model else spend._replace(usage=result.own_usage)
    if added.cost_state:
        return added.cost_state.less(carried)
    so_far = progress_of(ledger, invocation)  # it was killed, so charge what its transcript shows
    return Spend(so_far.usage, so_far.cost_usd or None)


def _models(result: Result | None, added: TranscriptUsage) -> list[str]:
    """Return the main thread's models, in order. A result helps only if it lists just one."""
    named = added.models or (list(result.by_model) if result and len(result.by_model) == 1 else [])
    return [plain_model(name[:80]) for name in named]


def _surprises(
    invocation: Invocation,
    generation: Generation,
    result: Result | None,
    added: TranscriptUsage,
    models: list[str],
) -> Iterator[TurnWarning]:
    if others := [effort for effort in added.efforts if effort != invocation.effort]:
        message = f"launched at effort {invocation.effort}, but it ran at {others[-1]}"
        yield TurnWarning(WarningCode.EFFORT_MISMATCH, message)
    expected = generation.model if generation.model_asked == invocation.model_asked else None
    if models and (first := expected or models[0]) != models[-1]:
        yield TurnWarning(WarningCode.MODEL_CHANGED, f"the model went from {first} to {models[-1]}")
    if _in_other_session(invocation, result):
        message = f"claude answered in another session than {invocation.session_id}"
        yield TurnWarning(WarningCode.SESSION_MISMATCH, message)
