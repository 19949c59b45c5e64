"""Checks the options that a caller gave, and reads the files that they name."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from bridge.callers.caller import Caller
from bridge.claude.config.settings_files import merge, parse_settings
from bridge.claude.launch.flags import split_flags
from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput, did_you_mean
from bridge.model.hints import advise
from bridge.model.options import Option, Options, flag_of, options_of
from bridge.profiles.permissions import gather_rules
from bridge.store.files import read_input


def parse_options(caller: Caller, given: Mapping[str, object], kind: type) -> Options:
    """Parse the options that the `TypedDict` `kind` declares. A value of None is an omission."""
    known = options_of(kind)
    for name in given.keys() - known.keys():
        message = f"{name} is no option{did_you_mean(name, known)}"
        raise InvalidInput(ErrorCode.BAD_OPTION, message, advise("see {}", ["spawn", "--help"]))
    options: Options = {
        name: _parse(caller, flag_of(name), known[name], value)
        for name, value in given.items()
        if value is not None
    }
    if "steps" in options and "role" not in options:
        raise InvalidInput(
            ErrorCode.BAD_OPTION, "--steps needs --role", "add --role, or drop --steps"
        )
    if options.get("with_") and options.get("interrupt"):
        message = "--with can't go with --interrupt, which must start at once"
        raise InvalidInput(ErrorCode.BAD_OPTION, message, "drop one of them")
    if words := options.pop("flags", None):
        options["flags"], settings = split_flags(words)
        if settings:
            folders = options.get("cwd", caller.cwd), caller.cwd
            options["claude_settings"] = merge(_read_settings(one, folders) for one in settings)
    return gather_rules(options)


def _parse(caller: Caller, flag: str, option: Option, value: object) -> object:
    if option.path and not isinstance(value, Mapping):
        given = parsing.checked(flag, value, parsing.words)
        path = os.path.join(caller.cwd, os.path.expanduser(given))
        if option.path == "file":
            value = read_input(path, flag, ErrorCode.BAD_OPTION)
        elif not os.path.isdir(value := os.path.realpath(path)):
            message = f"{flag} {value} is not a folder"
            raise InvalidInput(ErrorCode.BAD_OPTION, message, f"correct {flag}")
    return parsing.checked(flag, value, option.parse)


def _read_settings(value: str, folders: Sequence[str]) -> dict[str, Any]:
    """Read one `--settings`, which is JSON, or a path from the first of `folders` that has it."""
    what, text, folder = "the inline --settings", value, folders[0]
    if not value.lstrip().startswith("{"):
        paths: Sequence[str] = [os.path.abspath(os.path.join(f, value)) for f in folders]
        path = next(filter(os.path.exists, paths), paths[0])
        what, folder = f"--settings {path}", os.path.dirname(path)
        text = read_input(path, "--settings", ErrorCode.BAD_FLAG)
    try:
        return parse_settings(text, folder)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(
            ErrorCode.BAD_FLAG, f"{what} is not valid: {error}", "correct it"
        ) from None
