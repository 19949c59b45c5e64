"""Reads and checks the arguments of one call of `spawn`, `resume` or `ask`."""

import os
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from bridge.callers.caller import Caller
from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput
from bridge.model.options import LaunchOptions, Options
from bridge.model.settings import Settings
from bridge.profiles.parse import parse_options
from bridge.profiles.presets import with_preset
from bridge.store.config import load_settings
from bridge.store.files import MAX_INPUT_BYTES, read_input
from bridge.store.ledger import Transaction
from bridge.store.rows import Turn
from bridge.util.bounded_read import size_in_words
from bridge.util.text import is_encodable


class Verb(Enum):
    SPAWN = auto()
    RESUME = auto()
    ASK = auto()


class Terms(NamedTuple):
    """The parts of a request that only a Python caller or `run` can give."""

    approvals: bool = False
    """True to act as if the `approvals` setting were on."""
    past_budget: bool = False
    """True to accept the turn, and let it fail, when the project's budget is spent."""
    on_spawn: Callable[[int], None] | None = None
    """Called with the handle's id, if the call spawns one."""
    commit: str | None = None
    """The commit that a new worktree gets, in place of the caller's files."""
    on_accept: Callable[[Transaction, Turn], None] | None = None
    """Called with the new turn, in the transaction that stores it."""


class Submission(NamedTuple):
    verb: Verb
    name: str
    prompt: str
    options: Options
    settings: Settings
    terms: Terms


def read_submission(
    caller: Caller,
    verb: Verb,
    name: object,
    prompt: object,
    given: Mapping[str, object],
    terms: Terms,
) -> Submission:
    name, text = parsing.handle_name(name), prompt_text(caller, prompt)
    settings = load_settings(caller.project, caller.env)
    settings = settings._replace(approvals=settings.approvals or terms.approvals)
    options = with_preset(caller, parse_options(caller, given, LaunchOptions))
    return Submission(verb, name, text, options, settings, terms)


def prompt_text(caller: Caller, prompt: object) -> str:
    """Return the checked text of a prompt. A path object is read as a file."""

    def refuse(cause: str, hint: str) -> InvalidInput:
        return InvalidInput(ErrorCode.BAD_PROMPT, f"the prompt {cause}", hint)

    if isinstance(prompt, os.PathLike):
        prompt = read_input(
            os.path.join(caller.cwd, prompt), "the prompt file", ErrorCode.BAD_PROMPT
        )
    if not isinstance(prompt, str) or "\0" in prompt or not is_encodable(prompt):
        raise refuse("is not valid UTF-8 text", "convert it to UTF-8")
    if not prompt.strip():
        raise refuse("is empty", "give it as an argument, with -f FILE, or on standard input")
    check_prompt_size(len(prompt.encode()))
    return prompt


def check_prompt_size(size: int, what: str = "the prompt") -> None:
    """Refuse text of `size` bytes if it would not fit in one prompt."""
    if size > MAX_INPUT_BYTES:
        raise InvalidInput(
            ErrorCode.BAD_PROMPT,
            f"{what} is over {size_in_words(MAX_INPUT_BYTES)}",
            "put the bulk in a file, and tell the worker to read it",
        )
