"""The options of a turn. A key declares one: its Python keyword, its flag, its help, its parser."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple, TypedDict

from bridge.callers.caller import Caller
from bridge.claude.config.settings_files import merge, parse_settings
from bridge.claude.launch.flags import PERMISSION_MODES, split_flags
from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.effort import declared_baseline
from bridge.model.errors import InvalidInput, did_you_mean
from bridge.model.hints import advise
from bridge.model.results import STRICT_HELP, TurnResult
from bridge.model.settings import PARSERS
from bridge.store.files import read_input

Time = float | str
"""Seconds, or a time as on the command line: "15m"."""
AnyPath = str | os.PathLike[str]
TurnRef = str | TurnResult
"""Such as "critic" or "critic#3", or the turn itself."""
_SCHEMA_BYTES = 100_000  # it goes on the command line
Options = dict[str, Any]
"""The options that a caller gave, parsed. One that was omitted is absent."""


class Option(NamedTuple):
    parse: parsing.Parser[Any]
    metavar: str | None = None
    """None for a switch."""
    help: str | None = None
    """None for what is no flag of the command line."""
    repeatable: bool = False


class _Timed(TypedDict, total=False):
    timeout: Annotated[
        Time | None, Option(parsing.time_limit, "T", "The time limit of a turn, queueing aside.")
    ]


class TurnOptions(_Timed, total=False):
    effort: Annotated[
        str | None,
        Option(parsing.level_or_class, "E", "low, medium, high, xhigh, max, baseline or elevated."),
    ]
    role: Annotated[str | None, Option(parsing.words, "ROLE", "The turn's role in the open batch.")]
    steps: Annotated[
        Sequence[str] | None,
        Option(
            parsing.step_ids, "IDS", "The steps of that role, comma-separated.", repeatable=True
        ),
    ]
    with_: Annotated[
        Sequence[TurnRef] | TurnRef | None,
        Option(
            parsing.turn_references,
            "HANDLE[#N]",
            "Attach that turn's answer, once it has one.",
            True,
        ),
    ]
    key: Annotated[
        str | None, Option(parsing.words, "K", "Any repeat with this key is the same turn.")
    ]
    once: Annotated[bool | None, Option(parsing.switch, None, "Close the handle after this turn.")]
    strict: Annotated[bool | None, Option(parsing.switch, None, STRICT_HELP)]
    interrupt: Annotated[
        bool | None, Option(parsing.switch, None, "Stop the running turn, and take its place.")
    ]


class SetOptions(_Timed, total=False):
    """The launch options that `set` can change."""

    model: Annotated[str | None, Option(parsing.name, "MODEL", "The model, or its alias.")]
    permission_mode: Annotated[
        str | None,
        Option(parsing.one_of(PERMISSION_MODES), "MODE", "As for claude; none by default."),
    ]
    approvals: Annotated[
        bool | None, Option(parsing.switch, None, "Have a call that lacks permission wait for you.")
    ]
    allow: Annotated[
        Sequence[str] | None,
        Option(parsing.permission_rules, "RULE", "Allow a tool, as in 'Bash(npm test)'.", True),
    ]
    disallow: Annotated[
        Sequence[str] | None, Option(parsing.permission_rules, "RULE", "Forbid a tool.", True)
    ]
    cwd: Annotated[
        AnyPath | None, Option(parsing.words, "DIR", "Where the worker runs; at first, here.")
    ]
    max_cost: Annotated[
        float | None, Option(parsing.amount, "USD", "The budget over the handle's life.")
    ]
    max_tokens: Annotated[int | None, Option(PARSERS["max_tokens"], "N", "Recycle past N tokens.")]
    max_resumes: Annotated[
        int | None, Option(PARSERS["max_resumes"], "N", "Recycle after N resumes.")
    ]
    flags: Annotated[Sequence[str] | None, Option(parsing.strings)]
    """What follows `--` on the command line."""


class LaunchOptions(TurnOptions, SetOptions, total=False):
    from_: Annotated[
        TurnRef | None,
        Option(parsing.handle_name, "HANDLE", "Start as a fork of that handle's session."),
    ]
    schema: Annotated[
        AnyPath | Mapping[str, Any] | None,
        Option(parsing.file_or_object, "FILE", "A JSON Schema for all its answers."),
    ]
    worktree: Annotated[
        bool | None, Option(parsing.switch, None, "Give it a git worktree of its own.")
    ]
    agent: Annotated[str | None, Option(parsing.name, "NAME", "The Claude Code agent to run as.")]
    baseline: Annotated[
        str | None, Option(parsing.level, "E", "The level that the effort classes start from.")
    ]


def declared(kind: type) -> dict[str, Option]:
    return {name: annotated.__metadata__[0] for name, annotated in kind.__annotations__.items()}


def flag_of(name: str) -> str:
    special = {"flags": "the flags after `--`", "claude_settings": "--settings"}
    return special.get(name, f"--{name.rstrip('_').replace('_', '-')}")


def parse_options(caller: Caller, given: Mapping[str, object], kind: type) -> Options:
    known = declared(kind)
    for name in given.keys() - known.keys():
        message = f"{name} is no option{did_you_mean(name, known)}"
        raise InvalidInput(ErrorCode.BAD_OPTION, message, advise("see {}", ["spawn", "--help"]))
    options = {
        name: parsing.checked(flag_of(name), value, known[name].parse)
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
    if "schema" in options:
        options["schema"] = _read_schema(caller, options["schema"])
    if "baseline" in options:
        options["baseline"] = declared_baseline(options["baseline"])
    if "cwd" in options:
        options["cwd"] = _folder(caller, options["cwd"])
    if words := options.pop("flags", None):
        options["flags"], settings = split_flags(words)
        folders = options.get("cwd", caller.cwd), caller.cwd
        options["claude_settings"] = merge(_read_settings(value, *folders) for value in settings)
    if "schema" in options and any(
        word.startswith("--json-schema") for word in options.get("flags", [])
    ):
        raise InvalidInput(
            ErrorCode.BAD_OPTION, "--schema and --json-schema were both given", "drop one"
        )
    return options


def _read_schema(caller: Caller, given: str | Mapping[str, Any]) -> str:
    def refuse(cause: object) -> InvalidInput:
        return InvalidInput(ErrorCode.BAD_OPTION, f"--schema {cause}", "correct the schema")

    try:
        schema = given
        if isinstance(given, str):
            schema = json.loads(
                read_input(os.path.join(caller.cwd, given), "--schema", ErrorCode.BAD_OPTION)
            )
        if isinstance(schema, Mapping):  # `claude` refuses to start on a draft that it doesn't know
            schema = {key: value for key, value in schema.items() if key != "$schema"}
        text = json.dumps(schema, separators=(",", ":"))
    except (ValueError, TypeError, RecursionError) as error:
        raise refuse(f"is not valid JSON: {error}") from None
    if not isinstance(schema, Mapping) or schema.get("type", "object") != "object":
        raise refuse('must be a JSON object, whose "type" is "object"')
    if len(text) > _SCHEMA_BYTES:
        raise refuse(f"is over {_SCHEMA_BYTES:,} bytes")
    return text


def _folder(caller: Caller, given: str) -> str:
    folder = os.path.realpath(os.path.join(caller.cwd, os.path.expanduser(given)))
    if not os.path.isdir(folder):
        raise InvalidInput(ErrorCode.BAD_OPTION, f"--cwd {folder} is not a folder", "correct --cwd")
    return folder


def _read_settings(value: str, *folders: str) -> dict[str, Any]:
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
