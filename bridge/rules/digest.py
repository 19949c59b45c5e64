"""The size limits of a digest, and the fallback digest for when the worker can't write one."""

from collections.abc import Sequence
from typing import NamedTuple

from bridge.util.text import one_line

MAX_LINES = 40
MAX_CHARS = 8000
CUT_MARK = "[cut to fit]"
LATEST_TURNS = 8
_TURNS_CHARS = 5200  # The turns may fill this much, which leaves room for the earlier digest.


class Exchange(NamedTuple):
    """The prompt and the answer of one turn."""

    turn: int
    prompt: str
    answer: str


def fits(text: str) -> bool:
    return len(text) <= MAX_CHARS and len(text.splitlines()) <= MAX_LINES


def cut_to_fit(text: str) -> str:
    """Truncate a text to the line and character limits, which include the mark of the cut."""
    if fits(text):
        return text
    lines = text[: MAX_CHARS - len(CUT_MARK) - 1].splitlines()[: MAX_LINES - 1]
    return "\n".join([*lines, CUT_MARK])


def without_remarks(replies: Sequence[str]) -> str:
    """Join the replies to a digest request into the digest.

    A worker that tries a blocked tool replies more than once. A single line that is much shorter
    than its longest reply, such as "the digest is above", is only a remark.
    """
    texts = list(dict.fromkeys(filter(None, map(str.strip, replies))))
    longest = max(map(len, texts), default=0)
    return "\n".join(text for text in texts if "\n" in text or 2 * len(text) > longest)


def from_ledger(earlier: str | None, exchanges: Sequence[Exchange]) -> str:
    """Write a digest from the latest turns and the earlier digest.

    The newest facts come first, so that truncation loses only the oldest.
    """
    latest = sorted(exchanges, reverse=True)[:LATEST_TURNS]
    share = _TURNS_CHARS // max(len(latest), 1)
    lines = ["Your predecessor could not write a digest. Its latest turns, newest first:"]
    for turn, prompt, answer in latest:
        asked = one_line(prompt, share // 3)
        lines.append(f"Turn {turn} asked: {asked}")
        lines.append(f"Turn {turn} answered: {one_line(answer, share - len(asked))}")
    if earlier:
        lines += ["The digest that it had been given:", earlier]
    return cut_to_fit("\n".join(lines))
