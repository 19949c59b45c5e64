"""Running a plainly written `ask`, `spawn` or `resume` without click.

Importing click is a fifth of all that the bridge adds to a turn. It still gets every call that is
in any doubt: a mistake, `--help`, `--flag=value`, a value that opens with a dash. A property test
holds the two to the same reading.
"""

from typing import Any, NamedTuple

from bridge.api.turns.request import Verb
from bridge.cli.call import given
from bridge.cli.submit import submit_turn
from bridge.profiles.options import LaunchOptions, TurnOptions, declared, flag_of


class Flag(NamedTuple):
    name: str
    has_value: bool = True
    repeatable: bool = False


_VERBS = {verb.name.lower(): verb for verb in Verb}
_OWN_FLAGS = {
    "-f": Flag("files", repeatable=True),
    "--json": Flag("as_json", has_value=False),
    "--max-bytes": Flag("max_bytes"),
    "--project": Flag("project"),
    "--wait-for": Flag("wait_for"),
}


def run(args: list[str]) -> int | None:
    """The exit code, or None if the call is left to click."""
    verb = _VERBS.get(args[0])
    if verb is None or (params := _read(verb, args[1:])) is None:
        return None
    given.take_project(params.pop("project", None))
    given.take_max_bytes(params.pop("max_bytes", None))
    bound = given.take_wait_for(params.pop("wait_for", None))
    return submit_turn(verb, wait_for=bound, **params)


def _read(verb: Verb, args: list[str]) -> dict[str, Any] | None:
    params: dict[str, Any] = {}
    flags, words, positional = _flags_of(verb), iter(args), []
    for word in words:
        flag = flags.get(word)
        if word == "--" and verb is not Verb.RESUME:
            params["flags"] = list(words)
        elif _is_value(word):
            positional.append(word)
        elif flag is None:
            return None
        elif not flag.has_value:
            params[flag.name] = True
        else:
            value = next(words, None)
            if value is None or not _is_value(value):
                return None
            params[flag.name] = (*params.get(flag.name, ()), value) if flag.repeatable else value
    if len(positional) not in (1, 2):
        return None
    return params | dict(zip(("handle", "prompt"), positional, strict=False))


def _flags_of(verb: Verb) -> dict[str, Flag]:
    options = declared(TurnOptions if verb is Verb.RESUME else LaunchOptions)
    flags = _OWN_FLAGS | {
        flag_of(name): Flag(name, option.metavar is not None, option.repeatable)
        for name, option in options.items()
        if option.help
    }
    if verb is not Verb.ASK:
        flags["--wait"] = Flag("wait", has_value=False)
    return flags


def _is_value(word: str) -> bool:
    return word == "-" or not word.startswith("-")
