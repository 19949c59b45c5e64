"""Waiting for turns on the command line, with a spinner and approval prompts on a terminal."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from bridge.api.handles.approvals import decide_if_open
from bridge.api.turns.deliver import Collector, collector
from bridge.api.turns.wait import Wait
from bridge.callers.caller import Caller
from bridge.cli.render import output
from bridge.cli.render.approval_prompt import ask_person, has_person
from bridge.cli.render.turn_results import show
from bridge.model.errors import Exit
from bridge.model.results import TurnResult


def wait_and_deliver(
    caller: Caller, references: Sequence[str], bound: float, as_json: bool, single: bool
) -> Exit:
    """Wait for turns that have just been accepted, and print them."""
    return await_turns(caller, Wait(caller, references, fresh=True), bound, as_json, single)


def await_turns(caller: Caller, wait: Wait, bound: float, as_json: bool, single: bool) -> Exit:
    with collector(caller) as collecting:
        return await_with(caller, collecting, wait, bound, as_json, single)


def await_with(
    caller: Caller, collecting: Collector, wait: Wait, bound: float, as_json: bool, single: bool
) -> Exit:
    turns = wait_for_results(caller, collecting, wait, bound, as_json)
    if not turns and not as_json:
        output.note("you have no turn to wait for; `result HANDLE` prints an answer again")
    return show(collecting, turns[-1:] if single and as_json else turns, as_json, single)


def wait_for_results(
    caller: Caller, collecting: Collector, wait: Wait, bound: float, as_json: bool
) -> list[TurnResult]:
    deadline = time.monotonic() + bound
    with suppress(KeyboardInterrupt):  # Ctrl-C ends the wait, as its time limit would
        _block(collecting, wait, deadline)
        while not as_json and _ask_person(caller, collecting, wait, deadline):
            _block(collecting, wait, deadline)
    return collecting.results(wait)


def _block(collecting: Collector, wait: Wait, deadline: float) -> None:
    if output.is_terminal(sys.stderr):
        from bridge.cli.render.spinner import spinning  # a pipe needs no rich

        with spinning(collecting, wait) as turn_wheel:
            collecting.block(wait, deadline - time.monotonic(), turn_wheel)
    else:
        collecting.block(wait, deadline - time.monotonic())


def _ask_person(caller: Caller, collecting: Collector, wait: Wait, deadline: float) -> bool:
    """Ask the person at the terminal about an open request. True if a request was shown."""
    if not wait.pending or not output.is_terminal(sys.stdin) or time.monotonic() >= deadline:
        return False
    asked = collecting.requests(wait)
    if not asked or not has_person():
        return False

    def still_wanted() -> bool:
        return asked[0] in collecting.requests(wait) and time.monotonic() < deadline

    if decision := ask_person(asked[0], still_wanted):
        decide_if_open(caller, asked[0], decision)
    return True
