"""Chooses and cuts what a successor is given, so that its handoff stays under 40 KB."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from bridge.prompts import built_in, fill
from bridge.prompts.quoting import escape_mentions, quote

MAX_FILES = 50
_REQUESTS_BYTES = 16 * 1024
_ANSWER_BYTES = 8 * 1024
_FILES_BYTES = 4 * 1024
_DIGEST_BYTES = 24_000  # This holds 8,000 characters of Japanese.
_SHORT_SHARE = 1 / 8
_ALL_BYTES = 37_000  # The rest of the 40 KB is for the headings.


class Said(NamedTuple):
    """A prompt, a message or an answer."""

    order: tuple[int, int]
    heading: str
    text: str
    path: str | None = None
    """The file that holds the whole text."""


class Record(NamedTuple):
    """What the bridge holds of a conversation. The iterables go from newest to oldest."""

    first_prompts: Sequence[Said]
    """The handle's first prompt and, for a fork, those of the conversations which it continues."""
    later_prompts: Iterable[Said]
    messages: Iterable[Said]
    last_answer: Said | None
    files: Sequence[str]


def compose(digest: str | None, record: Record, short: bool = False) -> str:
    """Return the quoted parts of a handoff. A digest of many bytes makes the others smaller.

    A `short` handoff is for a model whose context can't hold the whole one.
    """
    notes = _cut(digest or "", _DIGEST_BYTES)
    fitting = (_ALL_BYTES - _size(notes)) / (_REQUESTS_BYTES + _ANSWER_BYTES + _FILES_BYTES)
    share = min(fitting, _SHORT_SHARE if short else 1.0)
    parts = []
    if requests := _requests(record, int(share * _REQUESTS_BYTES)):
        parts += [fill(built_in("handoff-requests")), *requests]
    if record.last_answer:
        parts.append(_quoted("last_answer", record.last_answer, int(share * _ANSWER_BYTES)))
    if record.files:
        parts.append(_files(record.files, int(share * _FILES_BYTES)))
    if digest:
        parts.append(f"The notes of the earlier session:\n{quote('digest', notes)}")
    return "\n\n".join(parts)


def _requests(record: Record, room: int) -> list[str]:
    """Return the first prompts, and the newest messages and prompts that fit, oldest first.

    Half of the room is kept for the first prompts, which also get whatever the others leave.
    Messages choose before prompts, since they are few and usually correct the worker.
    """
    chosen: dict[tuple[int, int], str] = {}

    def used() -> int:
        return sum(_size(text) + 2 for text in chosen.values())

    def take(candidates: Iterable[Said], longest: int, up_to: int) -> None:
        left = up_to - used()
        for said in candidates:
            if said.order not in chosen:
                text = _quoted("earlier_request", said, longest)
                if (left := left - _size(text) - 2) < 0:
                    return
                chosen[said.order] = text

    firsts = sorted(record.first_prompts, key=lambda said: _size(said.text))
    kept = min(room // 2, sum(_size(_quoted("earlier_request", said, room)) for said in firsts))
    messages = list(islice(record.messages, room // 64))
    take(messages, room // 8, room // 4)
    take(record.later_prompts, room // 5, room - kept)
    take(messages, room // 8, room - kept)
    for done, said in enumerate(firsts):
        longest = (room - used()) // (len(firsts) - done)
        chosen[said.order] = _quoted("earlier_request", said, longest)
    return [chosen[order] for order in sorted(chosen)]


def _files(paths: Sequence[str], room: int) -> str:
    shown = []
    for path in paths[:MAX_FILES]:
        if (room := room - _size(escape_mentions(path)) - 1) < 0:
            break
        shown.append(path)
    more = f" ({len(paths) - len(shown)} more are left out)" if len(shown) < len(paths) else ""
    listed = quote("changed_files", "\n".join(shown))
    return f"The files changed so far, the latest first{more}:\n{listed}"


def _quoted(tag: str, said: Said, room: int) -> str:
    return f"{said.heading}:\n{quote(tag, _cut(said.text, room, said.path))}"


def _cut(text: str, room: int, path: str | None = None) -> str:
    """Fit a text in `room` bytes by cutting its middle, since rules and conclusions sit at ends."""
    data = escape_mentions(text).encode(errors="replace")
    if len(data) <= room:
        return data.decode()
    mark = f"\n[the middle is cut to fit{f'; the whole is in {path}' if path else ''}]\n"
    half = max(room - _size(mark) - 1, 2) // 2
    return data[:half].decode(errors="ignore") + mark + data[-half:].decode(errors="ignore")


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
