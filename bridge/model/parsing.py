"""Parsers for the values of options and settings. Each raises ValueError with what it expected."""

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

from bridge.model.codes import ErrorCode
from bridge.model.effort import Effort, EffortClass, declared_baseline
from bridge.model.errors import InvalidInput
from bridge.model.hints import advise
from bridge.util.text import is_encodable
from bridge.util.values import MAX_DEPTH, is_too_deep

T = TypeVar("T")
Word = TypeVar("Word", bound=str)
Parser = Callable[[object], T]

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SCHEMA_BYTES = 100_000  # the schema goes on claude's command line


def checked(
    what: str, value: object, parser: Parser[T], code: ErrorCode = ErrorCode.BAD_OPTION
) -> T:
    """Parse `value`, or raise an error that names `what` and says which values it takes."""
    try:
        return parser(value)
    except ValueError as expected:
        given = ", ".join(map(repr, value)) if value and isinstance(value, tuple) else repr(value)
        message = f"{what} is {given}, but must be {expected}"
        raise InvalidInput(code, message, f"correct {what} and run the command again") from None


def handle_name(text: object) -> str:
    text = getattr(text, "handle", text)  # a result stands for its handle
    if not isinstance(text, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", text):
        raise InvalidInput(
            ErrorCode.BAD_NAME,
            f"{str(text)[:80]!r} is no handle name: use 1 to 64 letters, digits, '.', '_' or '-', "
            "starting with a letter or digit",
            advise("run {} to list the handles", ["status"]),
        )
    return text.lower()


def turn_reference(text: str) -> tuple[str, int | None]:
    """Split `critic#3` into a name and a number. For `critic`, the number is None."""
    if match := re.fullmatch(r"(.*)#([0-9]{1,9})", str(text)):
        return handle_name(match[1]), int(match[2])
    return handle_name(text), None


def reference_of(turn: object) -> str:
    """Return a turn's name, such as `critic#3`, given that name or the turn's result."""
    return str(getattr(turn, "ref", turn))


def turn_references(value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or hasattr(value, "ref"):
        return (reference_of(value),)
    return tuple(dict.fromkeys(map(reference_of, value)))


def schema(value: object) -> str:
    """Return a JSON Schema, given as text or as a mapping, as compact JSON."""

    def refuse(cause: str) -> InvalidInput:
        return InvalidInput(ErrorCode.BAD_OPTION, f"--schema {cause}", "correct the schema")

    try:
        found = (
            json.loads(value, object_pairs_hook=_each_key_once) if isinstance(value, str) else value
        )
        if isinstance(found, Mapping):  # claude refuses to start on a draft that it doesn't know
            found = {key: item for key, item in found.items() if key != "$schema"}
        text = json.dumps(found, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
        size = len(text.encode())
    except (ValueError, TypeError, RecursionError) as error:
        raise refuse(f"is not valid JSON: {error}") from None
    if not isinstance(found, Mapping) or found.get("type", "object") != "object":
        raise refuse('must be a JSON object, whose "type" is "object"')
    if is_too_deep(found):
        raise refuse(f"is nested more than {MAX_DEPTH} deep")
    if size > _SCHEMA_BYTES:
        raise refuse(f"is over {_SCHEMA_BYTES:,} bytes")
    # Escapes reach claude unchanged in any locale, so they are used wherever they fit.
    escaped = json.dumps(found, separators=(",", ":"))
    return escaped if len(escaped) <= _SCHEMA_BYTES else text


def _each_key_once(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if found.setdefault(key, value) != value:
            raise ValueError(f"it has the key {key!r} twice, and the first would be dropped")
    return found


def named_or_all(handles: tuple[str, ...], every: bool) -> tuple[str, ...] | None:
    """Return the named handles, or None for `--all`. Exactly one of the two must be given."""
    if bool(handles) == every:
        hint = advise("run {} to list the handles", ["status"])
        raise InvalidInput(ErrorCode.USAGE, "give either one or more handles, or --all", hint)
    return None if every else handles


def seconds(value: object) -> float:
    text = str(value).strip().lower()
    if text in ("forever", "inf"):
        return math.inf
    if match := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhd]?)", text):
        return float(match[1]) * _SECONDS[match[2]]
    raise ValueError("a time such as 90, 90s, 15m, 2h or forever")


def time_limit(value: object) -> float:
    if not (limit := seconds(value)):
        raise ValueError("more than 0, or forever")
    return limit


def delay(value: object) -> float:
    if math.isinf(wait := seconds(value)):
        raise ValueError("a time such as 5s or 2m")
    return wait


def whole_number(least: int) -> Parser[int]:
    def parse(value: object) -> int:
        match = re.fullmatch(r"([0-9]{1,12})(k?)", str(value).strip().lower().replace("_", ""))
        if not match or (number := int(match[1]) * (1000 if match[2] else 1)) < least:
            raise ValueError(f"a whole number, {least} or more")
        return number

    return parse


def amount(value: object) -> float:
    text = f"{value:.12f}" if isinstance(value, float) else str(value).strip().removeprefix("$")
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{0,20})?|\.[0-9]{1,20}", text) or not float(text):
        raise ValueError("an amount of dollars above 0, such as 2.50")
    return float(text)


def switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError("true or false")
    return word in ("true", "yes", "on", "1")


def one_of(choices: Iterable[Word]) -> Parser[Word]:
    words = {choice.lower(): choice for choice in choices}

    def parse(value: object) -> Word:
        if (word := words.get(str(value).strip().lower())) is None:
            raise ValueError("one of " + ", ".join(words.values()))
        return word

    return parse


def some_of(choices: Iterable[str]) -> Parser[tuple[str, ...]]:
    """Return a parser for several choices, given as a list or as comma-separated text."""
    one = one_of(choices)

    def parse(value: object) -> tuple[str, ...]:
        given = value if isinstance(value, list | tuple) else str(value).replace(",", " ").split()
        try:
            return tuple(dict.fromkeys(map(one, given)))
        except ValueError as each:
            raise ValueError(f"a list, of which each is {each}") from None

    return parse


def since(value: object, now: float) -> float:
    """Return the timestamp that `--since` names, or 0 if it was omitted."""
    return 0.0 if value is None else checked("--since", value, _moment(now))


def _moment(now: float) -> Parser[float]:
    """Return a parser for a date, or for a duration that is counted back from `now`."""

    def parse(value: object) -> float:
        with suppress(ValueError):
            return max(now - seconds(value), 0.0)
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(str(value).strip().upper()).timestamp()
        raise ValueError("a time ago such as 90m, 12h or 7d, or a date such as 2030-01-31T22:00")

    return parse


def words(value: object) -> str:
    """Accept a path or a name that can be stored and passed on a command line."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text.strip() or "\0" in text or not is_encodable(text):
        raise ValueError("UTF-8 text, and not empty")
    return text


def name(value: object) -> str:
    if (text := words(value)).startswith("-"):
        raise ValueError("a name, not a flag")
    return text


def strings(value: object) -> list[str]:
    if not isinstance(value, list | tuple) or not all(isinstance(word, str) for word in value):
        raise ValueError("a list of strings")
    return list(value)


def names_no_tool(rule: str) -> bool:
    """True if the rule starts in lower case, as no tool's name does except an MCP server's."""
    return rule[:1].islower() and not rule.startswith("mcp__")


def permission_rules(value: object) -> tuple[str, ...]:
    rules = [
        words(rule).strip() for rule in ([value] if isinstance(value, str) else strings(value))
    ]
    one_rule = r"[\w*-]+(?!\([^()]*\)[, ]+[A-Z]\w+\()(\(.+\))?"
    if not all(re.fullmatch(one_rule, rule, re.S) for rule in rules):
        raise ValueError("one permission rule at a time, such as Edit or 'Bash(npm test)'")
    if any(map(names_no_tool, rules)):
        raise ValueError("a rule whose tool has its capital, such as Bash; claude ignores others")
    return tuple(dict.fromkeys(rules))


def path_patterns(value: object) -> tuple[str, ...]:
    """Accept git's glob patterns, but none that git would take and never match."""
    given = value if isinstance(value, list | tuple) else [value]
    patterns = [words(pattern).strip() for pattern in given]
    for pattern in patterns:
        if pattern[0] in "/~" or {"..", ".git"}.intersection(pattern.split("/")):
            raise ValueError("a pattern for the repository's files, from its top: 'tests/**'")
        if pattern[0] in ":!" or re.search(r"\{.*,.*\}|\n", pattern):
            raise ValueError("one plain glob at a time, with no braces and no leading ! or :")
    return tuple(dict.fromkeys(patterns))


def step_ids(value: object) -> tuple[str, ...]:
    lists = value if isinstance(value, list | tuple) else [value]
    parts = [part for one in lists for part in words(one).split(",")]
    if not (ids := [words(part).strip() for part in parts if part != ""]):
        raise ValueError("step ids, separated by commas")
    return tuple(dict.fromkeys(ids))


def baseline(value: object) -> Effort | None:
    """Accept any level, and clamp it to those that a baseline can have."""
    return declared_baseline(level(value))


level = one_of(Effort)
level_or_class: Parser[Effort | EffortClass] = one_of([*Effort, *EffortClass])
