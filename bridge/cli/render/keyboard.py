"""Reading single keys from the terminal, without Enter."""

import os
import select
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def keyboard() -> Iterator[Callable[[float], bytes]]:
    """Yield a function that returns the keys typed within so many seconds.

    If standard input is no terminal, the function only waits.
    """
    if sys.stdin is None or not sys.stdin.isatty():
        yield _no_keys
        return
    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin)
    try:
        yield _keys
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


def _keys(wait_s: float) -> bytes:
    if not select.select([sys.stdin], [], [], wait_s)[0]:
        return b""
    return os.read(sys.stdin.fileno(), 1024) or _no_keys(wait_s)


def _no_keys(wait_s: float) -> bytes:
    time.sleep(wait_s)
    return b""
