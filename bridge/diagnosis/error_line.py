"""Shortens a failure's message to one line that still has its cause."""

import re

from bridge.util.text import without_middle

_WHERE_THE_LOG_IS = r"; its whole output is in [^\n]*\Z"


def error_line(message: str, width: int) -> str:
    """Keep the start, which says what failed, and the end, where a program prints the cause.

    The path of a check's log would fill the end, so it is left out.
    """
    return without_middle(" ".join(re.sub(_WHERE_THE_LOG_IS, "", message).split()), width)
