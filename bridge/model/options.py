"""The table of options. Every list of options in the bridge is derived from it.

A key of one of these `TypedDict`s is an option's Python keyword, and gives its flag. The class says
which commands take the option, and its `Option` says everything else.
"""

import os
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Annotated, Any, Literal, NamedTuple, TypedDict

from bridge.model import parsing
from bridge.model.results import STRICT_HELP, TurnResult
from bridge.model.settings import PARSERS

Time = float | str
"""Seconds, or a time as on the command line: "15m"."""
AnyPath = str | os.PathLike[str]
TurnRef = str | TurnResult
"""A turn's name, such as "critic" or "critic#3", or the turn itself."""
Options = dict[str, Any]
"""The options that a caller gave, parsed. An omitted option has no key."""

PERMISSION_MODES = (
    "acceptEdits",
    "auto",
    "bypassPermissions",
    "default",
    "dontAsk",
    "manual",
    "plan",
)
GRANTING_MODES = ("acceptEdits", "auto", "bypassPermissions")
"""The modes that allow a worker more than the default mode does."""


class Combine(Enum):
    """How a value given to `set` or to a fork is combined with the stored value."""

    REPLACE = auto()
    ADD = auto()
    """The given items are added to the stored ones."""
    BY_FLAG = auto()
    """Each given flag replaces the stored flag of the same name."""
    MERGE = auto()
    """The two objects are merged as `claude` merges settings files."""


class Respawn(Enum):
    """Whether an `ask` must give an option again, after its handle has been closed.

    The caller may mean that `ask` as a resume, but it spawns a new worker.
    """

    OPTIONAL = auto()
    EXPECTED = auto()
    """If a batch closed the handle, the `ask` must give some expected or required option."""
    REQUIRED = auto()
    """The option restricts the worker, so the `ask` is refused without it."""


class Stored(NamedTuple):
    """How a handle keeps an option, in the field of its `Profile` that has the same name."""

    combine: Combine = Combine.REPLACE
    inherited: bool = True
    """True if a fork starts with its source's value."""
    respawn: Respawn = Respawn.EXPECTED
    claude_flag: str | None = None
    """The flag that passes the value to `claude` on every invocation."""
    also_after_dashes: bool = False
    """True if a caller may give `claude_flag` after `--`. Otherwise that is refused."""
    loses_cache: bool = False
    """True if a new value changes the start of the model's request, and so its cached prefix."""


class Option(NamedTuple):
    parse: parsing.Parser[Any]
    metavar: str | None = None
    """The value's name in `--help`. A switch has none."""
    help: str | None = None
    """The option's line in `--help`. An option without one has no flag of its own."""
    stored: Stored | None = None
    """None if the option is for one turn only, or stands for other options."""
    repeatable: bool = False
    path: Literal["file", "dir"] | None = None
    """For a path, relative to the caller's folder. `parse` gets a file's text."""
    compared: bool = True
    """True if a repeated call is told when it gives another value than its handle or turn has."""


_LIMIT = Stored(respawn=Respawn.OPTIONAL)


class _TurnOrSetOptions(TypedDict, total=False):
    """The options that a single turn takes, and that `set` takes too."""

    effort: Annotated[
        str | None,
        Option(parsing.level_or_class, "E", "low, medium, high, xhigh, max, baseline or elevated."),
    ]
    timeout: Annotated[
        Time | None,
        Option(
            parsing.time_limit,
            "T",
            "The time limit of a turn, without its time in the queue.",
            _LIMIT,
        ),
    ]


class TurnOptions(_TurnOrSetOptions, total=False):
    """The options of `resume`, `spawn` and `ask`, which may differ from turn to turn."""

    role: Annotated[
        str | None, Option(parsing.words, "ROLE", "For Phanes: the turn's role in the batch.")
    ]
    steps: Annotated[
        Sequence[str] | None,
        Option(
            parsing.step_ids,
            "IDS",
            "For Phanes: that role's steps, comma-separated.",
            repeatable=True,
        ),
    ]
    with_: Annotated[
        Sequence[TurnRef] | TurnRef | None,
        Option(
            parsing.turn_references,
            "HANDLE[#N]",
            "Attach that turn's answer, once it has one.",
            repeatable=True,
        ),
    ]
    key: Annotated[
        str | None, Option(parsing.words, "K", "Any repeat with this key is the same turn.")
    ]
    once: Annotated[bool | None, Option(parsing.switch, None, "Close the worker after this turn.")]
    strict: Annotated[bool | None, Option(parsing.switch, None, STRICT_HELP, compared=False)]
    no_check: Annotated[
        bool | None, Option(parsing.switch, None, "Skip the check's command for this turn.")
    ]
    interrupt: Annotated[
        bool | None,
        Option(parsing.switch, None, "Stop the running turn, and take its place.", compared=False),
    ]


class SetOptions(_TurnOrSetOptions, total=False):
    """The launch options that `set` can change."""

    preset: Annotated[
        str | None,
        Option(parsing.name, "NAME", "Use that preset of .phanes/bridge.toml.", compared=False),
    ]
    model: Annotated[
        str | None,
        Option(
            parsing.name,
            "MODEL",
            "The model, or its alias.",
            Stored(claude_flag="--model", loses_cache=True),
        ),
    ]
    permission_mode: Annotated[
        str | None,
        Option(
            parsing.one_of(PERMISSION_MODES),
            "MODE",
            "Claude Code's mode; acceptEdits lets it edit files.",
            Stored(claude_flag="--permission-mode", respawn=Respawn.REQUIRED),
        ),
    ]
    approvals: Annotated[
        bool | None,
        Option(parsing.switch, None, "Have a call that lacks permission wait for you.", Stored()),
    ]
    allow: Annotated[
        Sequence[str] | None,
        Option(
            parsing.permission_rules,
            "RULE",
            "Allow a tool, as in 'Bash(npm test)'.",
            Stored(Combine.ADD, claude_flag="--allowedTools", also_after_dashes=True),
            repeatable=True,
        ),
    ]
    disallow: Annotated[
        Sequence[str] | None,
        Option(
            parsing.permission_rules,
            "RULE",
            "Forbid a tool, as in 'Edit'.",
            Stored(
                Combine.ADD,
                respawn=Respawn.REQUIRED,
                claude_flag="--disallowedTools",
                also_after_dashes=True,
            ),
            repeatable=True,
        ),
    ]
    cwd: Annotated[
        AnyPath | None,
        Option(
            parsing.words,
            "DIR",
            "The folder in which the worker runs.",
            Stored(respawn=Respawn.OPTIONAL),
            path="dir",
        ),
    ]
    max_cost: Annotated[
        float | None,
        Option(
            parsing.amount,
            "USD",
            "The budget for the worker's whole life.",
            Stored(respawn=Respawn.REQUIRED),
        ),
    ]
    check: Annotated[
        str | None,
        Option(
            parsing.words,
            "COMMAND",
            "A shell command that must pass before a turn is done.",
            Stored(respawn=Respawn.REQUIRED),
        ),
    ]
    reworks: Annotated[
        int | None,
        Option(parsing.whole_number(0), "N", "Send a failure back N times; 2 by default.", _LIMIT),
    ]
    protect: Annotated[
        Sequence[str] | None,
        Option(
            parsing.path_patterns,
            "PATTERN",
            "Files that it must leave alone, as in 'tests/**'.",
            Stored(Combine.ADD, respawn=Respawn.REQUIRED),
            repeatable=True,
        ),
    ]
    max_tokens: Annotated[
        int | None, Option(PARSERS["max_tokens"], "N", "Recycle past N tokens.", _LIMIT)
    ]
    max_resumes: Annotated[
        int | None, Option(PARSERS["max_resumes"], "N", "Recycle after N resumes.", _LIMIT)
    ]
    flags: Annotated[Sequence[str] | None, Option(parsing.strings, stored=Stored(Combine.BY_FLAG))]
    """What follows `--` on the command line."""


class LaunchOptions(TurnOptions, SetOptions, total=False):
    """The options of `spawn` and `ask`. Those declared here are fixed for the handle's life."""

    from_: Annotated[
        TurnRef | None,
        Option(
            parsing.handle_name,
            "HANDLE",
            "Start as a fork of that worker's session.",
            Stored(inherited=False, respawn=Respawn.OPTIONAL),
        ),
    ]
    schema: Annotated[
        AnyPath | Mapping[str, Any] | None,
        Option(
            parsing.schema,
            "FILE",
            "A JSON Schema for all its answers.",
            Stored(claude_flag="--json-schema", also_after_dashes=True, loses_cache=True),
            path="file",
        ),
    ]
    worktree: Annotated[
        bool | None,
        Option(
            parsing.switch,
            None,
            "Give it a git worktree of its own.",
            Stored(respawn=Respawn.REQUIRED),
        ),
    ]
    agent: Annotated[
        str | None,
        Option(
            parsing.name,
            "NAME",
            "The Claude Code agent to run as.",
            Stored(claude_flag="--agent", respawn=Respawn.REQUIRED, loses_cache=True),
        ),
    ]
    baseline: Annotated[
        str | None,
        Option(
            parsing.baseline,
            "E",
            "The level that the effort classes start from.",
            Stored(respawn=Respawn.OPTIONAL),
        ),
    ]


def options_of(kind: type) -> dict[str, Option]:
    """Return the entries that one of the `TypedDict`s above declares, by name."""
    return {name: annotated.__metadata__[0] for name, annotated in kind.__annotations__.items()}


OPTIONS = options_of(LaunchOptions)
STORED = {name: option.stored for name, option in OPTIONS.items() if option.stored} | {
    # Callers give this one among the flags, as `--settings`.
    "claude_settings": Stored(Combine.MERGE)
}


def flag_of(name: str) -> str:
    """Return what the command line and its messages call an option."""
    special = {"flags": "the flags after `--`", "claude_settings": "--settings"}
    return special.get(name, f"--{name.rstrip('_').replace('_', '-')}")
