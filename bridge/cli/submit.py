"""The part that `spawn`, `resume` and `ask` share: submit a turn, then wait or print it."""

from typing import Any

from bridge.api.turns.request import Verb
from bridge.api.turns.submit import submitted
from bridge.api.turns.wait import Wait
from bridge.cli.context import caller, wants_wait
from bridge.cli.prompt_input import read_prompt
from bridge.cli.render import turn_results
from bridge.cli.wait_for_turns import await_with
from bridge.model import parsing


def submit_turn(
    verb: Verb,
    handle: str,
    wait_for: float,
    prompt: str | None = None,
    files: tuple[str, ...] = (),
    wait: bool = False,
    as_json: bool = False,
    **options: Any,
) -> int:
    who = caller()
    parsing.handle_name(handle)  # refuse a bad name before waiting for standard input
    text = read_prompt(prompt, files)
    with submitted(who, verb, handle, text, given_options(options)) as (turn, collecting):
        if not (verb is Verb.ASK or wants_wait(wait)):
            return turn_results.accepted([turn], as_json, single=True)
        waiting = Wait(who, [turn.ref], fresh=True)
        return await_with(who, collecting, waiting, wait_for, as_json, single=True)


def given_options(params: dict[str, Any]) -> dict[str, Any]:
    """Return only the options that the user gave."""
    return {name: value for name, value in params.items() if value not in (None, (), [])}
