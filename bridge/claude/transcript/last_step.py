"""Works out what a running worker is doing, from the end of its transcript."""

from itertools import islice
from typing import NamedTuple

from bridge.claude.transcript import entries, jsonlines
from bridge.claude.transcript.entries import Entry, field
from bridge.model.states import Activity

_TAIL_BYTES = 2 * jsonlines.MAX_LINE_BYTES
_TAIL_LINES = 500
_SUBAGENT_TOOLS = ("Agent", "Task")
_MAX_DEPTH = 5


class LastStep(NamedTuple):
    """What a worker was last seen to do, and when."""

    activity: Activity
    at: float | None = None
    tool: str = ""
    detail: str = ""
    """The tool call's subject, or the API's error."""
    subagent: str = ""
    calls: tuple[Entry, ...] = ()
    """The tool calls that have no result yet, oldest first."""


def read_last_step(transcript: str, start: int, launched_at: float) -> LastStep | None:
    """Return the last step written after offset `start`, or None if nothing is known.

    If the worker is waiting for a subagent, the subagent's step is returned.
    """
    step = _own_step(transcript, start)
    for _ in range(_MAX_DEPTH):
        if not step or step.tool not in _SUBAGENT_TOOLS:
            break
        inner = _subagent_step(transcript, step, launched_at)
        if inner is None:
            break
        step = inner
    return step


def background_step(transcript: str, launched_at: float) -> LastStep | None:
    """Return the last step of a background subagent that is still working, or None."""
    for path in entries.subagent_transcripts(transcript, launched_at)[:20]:
        step = _own_step(path, 0)
        if step and step.activity is not Activity.WAITING_ON_BACKGROUND_TASK:
            return step._replace(subagent=field(_meta(path), str, "description") or "unnamed")
    return None


def _subagent_step(transcript: str, outer: LastStep, launched_at: float) -> LastStep | None:
    call = outer.calls[0]
    for path in entries.subagent_transcripts(transcript, launched_at):
        if _meta(path).get("toolUseId") == call.get("id", ""):
            step = _own_step(path, 0)
            if step and step.activity is not Activity.WAITING_ON_BACKGROUND_TASK:
                return step._replace(subagent=outer.detail or "unnamed")
    return None


def _meta(subagent_transcript: str) -> Entry:
    path = subagent_transcript.removesuffix(".jsonl") + ".meta.json"
    return jsonlines.parse(next(jsonlines.backward(path, 0, entries.size_of(path)), b""))


def _own_step(path: str, start: int) -> LastStep | None:
    recent, prompt_taken = _last_exchange(path, start)
    if not recent:
        return LastStep(Activity.STARTING) if prompt_taken else None
    answered = {
        field(result, str, "tool_use_id")
        for entry in recent
        for result in entries.blocks(entry, "tool_result")
    }
    pending = [
        (entry, call)
        for entry in reversed(recent)
        for call in entries.blocks(entry, "tool_use")
        if field(call, str, "id") not in answered
    ]
    if pending:
        entry, call = pending[0]
        tool, calls = field(call, str, "name"), tuple(call for _, call in pending)
        subject = entries.tool_subject(call)
        return LastStep(
            Activity.RUNNING_TOOL, entries.written_at(entry), tool, subject, calls=calls
        )
    last, at = recent[0], entries.written_at(recent[0])
    if entries.kind_of(last) == "api_error":
        return LastStep(Activity.RETRYING_API, at, detail=entries.api_fault(last))
    if entries.kind_of(last) == "assistant" and _is_final(last):
        return LastStep(Activity.WAITING_ON_BACKGROUND_TASK, at)
    return LastStep(Activity.WAITING_ON_MODEL, at)


def _is_final(entry: Entry) -> bool:
    """True if the entry is a finished answer.

    A reply that is still streaming has a null `stop_reason`.
    """
    reason = field(entry, dict, "message").get("stop_reason", "end_turn")
    return reason not in (None, "tool_use") and bool(entries.blocks(entry, "text"))


def _last_exchange(path: str, start: int) -> tuple[list[Entry], bool]:
    """Return the entries back to the last request to the model, newest first.

    The second value is True if the transcript shows that `claude` has received its prompt.
    """
    end = entries.size_of(path)
    recent: list[Entry] = []
    prompt_taken, message = False, None
    for line in islice(jsonlines.backward(path, max(start, end - _TAIL_BYTES), end), _TAIL_LINES):
        if not line:
            return recent, False  # The line is too long to read, and may be the deciding entry.
        entry = jsonlines.parse(line)
        kind = entries.kind_of(entry)
        prompt_taken = prompt_taken or kind == "queue-operation"
        if kind in ("assistant", "user") and not field(entry, dict, "message"):
            continue
        if kind == "assistant":
            if message not in (None, field(entry, str, "message", "id")):
                break
            message = field(entry, str, "message", "id")
        if kind in ("assistant", "user", "api-request", "api_error"):
            recent.append(entry)
        if _opens_an_exchange(entry, kind):
            break
    return recent, prompt_taken


def _opens_an_exchange(entry: Entry, kind: str) -> bool:
    if kind == "api-request":  # A tool may make requests of its own while it runs.
        return field(entry, str, "querySource").partition(":")[0] in ("sdk", "agent", "")
    return kind == "user" and not entry.get("isMeta") and not entries.blocks(entry, "tool_result")
