"""Printing turns: the answer on standard output, and one line about it on standard error."""

import sys
from collections.abc import Sequence
from contextlib import suppress

from bridge.api.collecting import Collector, collector
from bridge.api.waiting import Wait
from bridge.callers.caller import Caller
from bridge.cli import output
from bridge.cli.arguments import named_project
from bridge.cli.prompt_input import unread_input
from bridge.rules.errors import Exit, combined_exit
from bridge.rules.figures import dollars, duration, tokens
from bridge.rules.hints import to_run
from bridge.rules.results import TurnResult


def accepted(turns: list[TurnResult], as_json: bool, single: bool) -> Exit:
    turns = _with_own_warnings(turns)
    if as_json:
        _print_json(turns, single, {})
        return Exit.OK
    for turn in turns:
        output.note(f"{turn.ref} accepted at effort {turn.effort}; {_wait_command(turn)}")
        _print_warnings(turn)
    return Exit.OK


def wait_and_deliver(
    caller: Caller, references: Sequence[str], bound: float, as_json: bool, single: bool
) -> Exit:
    """For turns that were accepted just now."""
    return await_turns(caller, Wait(caller, references, fresh=True), bound, as_json, single)


def await_turns(caller: Caller, wait: Wait, bound: float, as_json: bool, single: bool) -> Exit:
    with collector(caller) as collecting:
        with suppress(KeyboardInterrupt):  # it ends the wait, as its bound would
            if output.is_terminal(sys.stderr):
                from bridge.cli.spinner import spinning

                with spinning(collecting, wait) as turn_wheel:
                    collecting.block(wait, bound, turn_wheel)
            else:
                collecting.block(wait, bound)
        return show(collecting, collecting.results(wait), as_json, single)


def show(collecting: Collector, turns: list[TurnResult], as_json: bool, single: bool) -> Exit:
    """Print the turns, and only then mark them delivered."""
    turns, batch = _with_own_warnings(turns), collecting.batch_after(turns)
    if as_json:
        _print_json(turns, single, {"batch": batch} if batch else {})
    for turn in turns:
        if not turn.state.ended:
            output.note(f"{turn.ref} is still {turn.state}: {turn.verdict}")
            _print_warnings(turn._replace(warnings=unread_input()))
            output.note(f"next: {_wait_command(turn)}")
        elif not as_json:
            _print_ending(turn, headed=len(turns) > 1)
    if batch and not as_json:
        from bridge.cli.batch_text import closing_lines

        for text in closing_lines(batch):
            output.note(text)
    collecting.deliver(turns)
    return combined_exit(turn.exit_code for turn in turns)


def _print_json(turns: list[TurnResult], single: bool, extra: dict[str, object]) -> None:
    output.json((turns[0]._asdict() if single else {"turns": turns}) | extra)


def _print_ending(turn: TurnResult, headed: bool) -> None:
    if turn.result is not None:
        if headed:
            output.line(f"==> {turn.ref} <==")
        output.content(turn.result)
    if turn.error:
        output.note(f"{turn.ref} {turn.error.ending(turn.state)}")
    else:
        effort = f"effort {turn.effort}" if turn.effort_applied else "no effort applied"
        output.note(
            f"{turn.ref} done in {duration(turn.duration_s)}, {effort}, "
            f"{tokens(turn.tokens)}/{tokens(turn.max_tokens)} tokens, "
            f"{turn.resumes}/{turn.max_resumes} resumes, {dollars(turn.cost_usd)}"
            + (f", recycling ({turn.retired})" if turn.retired else "")
        )
    _print_warnings(turn)
    if turn.error:
        output.note(f"next: {turn.error.hint}")


def _print_warnings(turn: TurnResult) -> None:
    for warning in turn.warnings:
        output.note(f"warning ({warning.code}): {warning.message}")


def _with_own_warnings(turns: list[TurnResult]) -> list[TurnResult]:
    own = unread_input()
    return [turn._replace(warnings=turn.warnings + own) for turn in turns]


def _wait_command(turn: TurnResult) -> str:
    return to_run("wait", turn.ref).worded(named_project())
