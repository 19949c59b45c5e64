"""Keeps what a command prints within the size that Claude Code's shell tool shows whole.

Of a longer output, the tool shows only a preview, without the status line and the warnings.
"""

import bisect
import io
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

_SHOWN_BYTES = 30_000
_SHOWN_AFTER_A_FAILURE = 10_000
_SPARE_BYTES = 500
_LEAST_OF_AN_ANSWER = 500


class Portion(NamedTuple):
    """How much to print: the number of turns, and the most bytes of each answer."""

    turns: int
    max_bytes: int | None


def room(env: Mapping[str, str], exit_code: int) -> int | None:
    """Return how many bytes may be printed, or None if the shell tool is not the reader.

    The tool gives a command one file for both streams. A script that captures the answer, a pipe
    and `> FILE` all part the two, and get the whole answer.
    """
    if not env.get("CLAUDECODE") or not _streams_share_a_file():
        return None
    shown = _SHOWN_AFTER_A_FAILURE if exit_code else _SHOWN_BYTES
    configured = env.get("BASH_MAX_OUTPUT_LENGTH", "").strip()[:12]
    if configured.isdecimal() and int(configured):
        shown = min(shown, int(configured))
    return max(shown - _SPARE_BYTES, _LEAST_OF_AN_ANSWER)


def largest_portion(wanted: Portion, room: int, print_it: Callable[[Portion], None]) -> Portion:
    """Return the most of `wanted` that fits. Answers are cut first, and then turns are left out."""

    def overflows(turns: int, max_bytes: int) -> bool:
        sink = io.BytesIO()
        with io.TextIOWrapper(sink) as stream, redirect_stdout(stream), redirect_stderr(stream):
            print_it(Portion(turns, max_bytes))
            return sink.tell() > room

    most = room if wanted.max_bytes is None else min(wanted.max_bytes, room)
    turns, least = wanted.turns, min(most, _LEAST_OF_AN_ANSWER)
    if not overflows(turns, most):
        return Portion(turns, most)
    while turns > 1 and overflows(turns, least):
        turns //= 2
    larger = range(least + 1, most + 1)
    extra = bisect.bisect_left(larger, True, key=lambda size: overflows(turns, size))
    return Portion(turns, least + extra)


def _streams_share_a_file() -> bool:
    try:
        return not sys.stdout.isatty() and os.path.sameopenfile(
            sys.stdout.fileno(), sys.stderr.fileno()
        )
    except (OSError, AttributeError):  # a stream is closed
        return False
