"""Asking a person at a terminal to approve or deny a tool call, with one key."""

import os
import select
import sys
import termios
import tty
from collections.abc import Callable
from contextlib import suppress

from bridge.cli.render import output
from bridge.model.tool_calls import Decision, ToolRequest

_KEYS = {b"y": Decision(True), b"a": Decision(True, always=True), b"n": Decision(False)}
_LOOK_S = 0.3


def has_person() -> bool:
    """True if a person can answer. A background job would be suspended if it read the terminal."""
    if not (output.is_terminal(sys.stdin) and output.is_terminal(sys.stderr)):
        return False
    with suppress(OSError):
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return True


def ask_person(request: ToolRequest, still_wanted: Callable[[], bool]) -> Decision | None:
    """Return the person's decision, or None once `still_wanted` is false.

    Keys that were pressed before the question appeared are discarded.
    """
    keyboard = sys.stdin.fileno()
    before = termios.tcgetattr(keyboard)
    tty.setcbreak(keyboard, termios.TCSAFLUSH)
    try:
        output.note(request.question(width=None))
        output.note("Allow it? [y]es, [a]lways, [n]o; Ctrl-C leaves it open")
        while still_wanted():
            if select.select([keyboard], [], [], _LOOK_S)[0]:
                key = os.read(keyboard, 64).strip().lower()
                if key in _KEYS:
                    return _KEYS[key]
        return None
    finally:
        termios.tcsetattr(keyboard, termios.TCSAFLUSH, before)
