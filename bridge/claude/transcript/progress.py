"""Tracks a running invocation's tokens, cost and repeated tool calls as its transcripts grow.

The state is plain data, so one process can save how far it has read and another can continue.
"""

import json
import re
import zlib
from typing import NamedTuple

from bridge.claude.transcript import entries, jsonlines
from bridge.claude.transcript.entries import Entry, field
from bridge.model.tool_calls import Call, effective_input
from bridge.model.usage import NO_USAGE, Spend, Usage
from bridge.rules.loops import Repeats, Step, without_noise
from bridge.rules.masking import mask

_MATTERS = (b'"assistant"', b'"tool_result"', b'"budget_usd"')
_SHOWN_CHARS = 200
# claude replaces a large tool result with a preview and the path of a new file that holds it all.
_SAVED_WHOLE = r"saved to: ([^\0\n]{1,1000}?/tool-results/[\w.-]+)"
_OPEN_CALLS = 50
# Any other tool may write files. A subagent's calls are checked in its own transcript.
ONLY_READING = (
    "Agent", "AskUserQuestion", "Brief", "Glob", "Grep", "LSP", "Read", "SendUserMessage",
    "StructuredOutput", "Task", "TaskCreate", "TaskGet", "TaskList", "TaskOutput", "TaskUpdate",
    "TodoWrite", "ToolSearch", "WebFetch", "WebSearch",
)  # fmt: skip


class OpenCall(NamedTuple):
    """A tool call that has no result yet."""

    id: str
    start: str
    checksum: int


class Thread(NamedTuple):
    """The progress of one transcript, which is the worker's own or a subagent's."""

    path: str
    offset: int
    usage: Usage = NO_USAGE
    reply_id: str = ""
    reply_usage: Usage = NO_USAGE
    """The usage already counted for the last reply, which each of its entries repeats."""
    replied_at: float = 0.0
    answered: bool = False
    may_write: bool = False
    cost_usd: float = 0.0
    """The whole invocation's cost, which `claude` records before each request if it has a
    budget.
    """
    priced_at: float = 0.0
    open_calls: tuple[OpenCall, ...] = ()
    repeats: Repeats = Repeats()
    before_repeats: Spend = Spend()
    uncounted: bool = False
    """True if the API counted no input for the last whole reply, as some gateways do."""

    @property
    def has_moved_on(self) -> bool:
        """True if a call is running that is not part of the repeated cycle."""
        repeated = {step.call for step in self.repeats.cycle}
        return any(call.start not in repeated for call in self.open_calls)


class Progress(NamedTuple):
    """The progress of an invocation, over all of its transcripts."""

    threads: tuple[Thread, ...] = ()
    """The worker's own thread, followed by those of its subagents."""

    @property
    def own_usage(self) -> Usage:
        return self.threads[0].usage if self.threads else NO_USAGE

    @property
    def usage(self) -> Usage:
        return sum((thread.usage for thread in self.threads), NO_USAGE)

    @property
    def cost_usd(self) -> float:
        return max((thread.cost_usd for thread in self.threads), default=0.0)

    @property
    def cost_partial(self) -> bool:
        """True if there are replies that the recorded cost does not include yet."""
        priced_at = max((thread.priced_at for thread in self.threads), default=0.0)
        return any(thread.replied_at > priced_at for thread in self.threads)

    @property
    def uncounted(self) -> bool:
        """True if the model has replied, and the API has counted no input at all."""
        return not self.usage.context and any(thread.uncounted for thread in self.threads)

    @property
    def may_have_written(self) -> bool:
        """True if the invocation has called a tool that may write files."""
        return any(thread.may_write for thread in self.threads)

    @property
    def answered(self) -> bool:
        return bool(self.threads) and all(thread.answered for thread in self.threads)

    @property
    def most_repeating(self) -> Thread | None:
        """The active thread that has repeated itself most often.

        A subagent that was cut off never answers, so it counts as inactive once the worker has
        moved on.
        """
        at_work = (
            thread
            for thread in self.threads
            if not thread.answered
            and (thread.open_calls or thread.replied_at >= self.threads[0].replied_at)
        )
        return max(at_work, key=lambda thread: thread.repeats.rounds, default=None)


def read_progress(
    progress: Progress, transcript: str, start: int, launched_at: float, since: float
) -> Progress:
    """Return `progress` updated with the newly written entries.

    Entries older than `since` belong to earlier invocations and are skipped.
    """
    threads = {thread.path: thread for thread in progress.threads}
    found = [_read(threads.get(transcript, Thread(transcript, start)), since)]
    for path in sorted(entries.subagent_transcripts(transcript, launched_at)):
        found.append(_read(threads.get(path, Thread(path, 0)), launched_at))
    return Progress(tuple(found))


def _read(thread: Thread, since: float) -> Thread:
    if entries.size_of(thread.path) <= thread.offset:
        return thread
    reached = thread.offset
    for line, offset in jsonlines.forward(thread.path, thread.offset):
        reached = offset
        entry = jsonlines.parse(line) if any(word in line for word in _MATTERS) else {}
        at = entries.written_at(entry) or since
        if at < since:
            continue
        if entries.is_from_model(entry):
            thread = _after_reply(thread, entry, at)
        elif field(entry, str, "attachment", "type") == "budget_usd":
            used = entries.number(field(entry, dict, "attachment"), "used")
            thread = thread._replace(cost_usd=used or thread.cost_usd, priced_at=at)
        for result in entries.blocks(entry, "tool_result"):
            thread = _after_result(thread, result)
    return thread._replace(offset=reached)


def _after_reply(thread: Thread, entry: Entry, at: float) -> Thread:
    reply_id, usage = field(entry, str, "message", "id"), entries.request_usage(entry)
    counted = thread.reply_usage if reply_id and reply_id == thread.reply_id else NO_USAGE
    calls = entries.blocks(entry, "tool_use")
    writes = any(field(call, str, "name") not in ONLY_READING for call in calls)
    stop = field(entry, str, "message", "stop_reason")
    return thread._replace(
        usage=thread.usage - counted + usage,
        reply_id=reply_id,
        reply_usage=usage,
        may_write=thread.may_write or writes,
        replied_at=at or 1.0,
        answered=stop == "end_turn",
        # A gateway may give the counts only at the end of a reply.
        uncounted=not usage.context if stop else thread.uncounted,
        open_calls=(*thread.open_calls, *map(_opened, calls))[-_OPEN_CALLS:],
    )


def _opened(call: Entry) -> OpenCall:
    tool = field(call, str, "name")
    whole = json.dumps(
        [tool, effective_input(Call(tool, field(call, dict, "input")))], sort_keys=True
    )
    start = f"{tool} `{_start_of(entries.tool_subject(call))}`".removesuffix(" ``")
    return OpenCall(field(call, str, "id"), start, zlib.crc32(whole.encode()))


def _after_result(thread: Thread, result: Entry) -> Thread:
    call = next((one for one in thread.open_calls if one.id == result.get("tool_use_id")), None)
    if call is None:
        return thread
    text = entries.result_text(result)
    images = [
        block for block in field(result, list, "content") if field(block, str, "type") != "text"
    ]
    compared = re.sub(_SAVED_WHOLE, lambda saved: str(entries.size_of(saved[1])), text, count=1)
    compared = without_noise(compared) + json.dumps(images)
    checksum_of_both = zlib.crc32(compared.encode(), call.checksum)
    repeats = thread.repeats.after(Step(checksum_of_both, call.start, _end_of(text)))
    before = thread.before_repeats if any(repeats.runs) else Spend(thread.usage, thread.cost_usd)
    others = tuple(one for one in thread.open_calls if one is not call)
    return thread._replace(open_calls=others, repeats=repeats, before_repeats=before)


def _start_of(text: str) -> str:
    """Shorten a text at a word boundary, because a secret cut in half would not be masked."""
    if len(text) <= _SHOWN_CHARS:
        return text
    words = text[: _SHOWN_CHARS + 1].replace("\n", " ").rpartition(" ")[0]
    return f"{words}…"


def _end_of(text: str) -> str:
    """Keep the end of a text, from a word boundary. It is masked while each key has its name."""
    text = mask(text[-10 * _SHOWN_CHARS :]).rstrip()
    if len(text) <= _SHOWN_CHARS:
        return text
    return "…" + text[-_SHOWN_CHARS - 1 :].replace("\n", " ").partition(" ")[2]
