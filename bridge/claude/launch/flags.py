"""Reads and checks the flags that a caller passes through to `claude`."""

import os
import re
from collections.abc import Collection, Sequence

from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput
from bridge.model.options import STORED
from bridge.util.text import is_encodable

RULE_FLAGS = {str(STORED[name].claude_flag): name for name in ("allow", "disallow")}
"""The flags of `claude` that list permission rules, and the option that each one is stored as."""
_OWN_OPTIONS = [one.claude_flag for one in STORED.values() if not one.also_after_dashes]
_OTHER_SPELLINGS = {"--allowed-tools": "--allowedTools", "--disallowed-tools": "--disallowedTools"}

_REFUSED = {
    "the bridge chooses the session": (
        "--resume -r --continue -c --session-id --fork-session --from-pr --teleport "
        "--resume-session-at"
    ),
    "the bridge sends a text prompt and reads one JSON result": (
        "--print -p --output-format --input-format --verbose --include-partial-messages "
        "--include-hook-events --replay-user-messages --forward-subagent-text"
    ),
    "the worker would leave the bridge's sight": (
        "--bg --background --cloud --remote --environment --desktop --tmux --remote-control"
    ),
    "a session that is not saved can't be resumed": "--no-session-persistence",
    "every invocation must run in one directory: give the bridge's own --worktree": "--worktree -w",
    "it would run no turn": "--help -h --version -v --",
    "give it before the `--`, where the bridge stores and checks it": (
        " ".join(["--effort", *filter(None, _OWN_OPTIONS)])
    ),
    "it would be a fresh budget for each invocation: give --max-cost": "--max-budget-usd",
}


# A switch takes no value, a list takes many, and any other flag takes at most one. A surplus word
# is refused, since claude would add it to the prompt.
_SWITCHES = (
    "--allow-account-switch --allow-dangerously-skip-permissions --ax-screen-reader --bare --brief "
    "--chrome --dangerously-skip-permissions --disable-slash-commands --ide --mcp-debug --no-chrome"
    " --exclude-dynamic-system-prompt-sections --restricted --safe-mode --strict-mcp-config"
)
_LISTS = (
    "--add-dir --allowedTools --allowed-tools --betas --channels --disallowedTools "
    "--disallowed-tools --file --mcp-config --tools"
)
# If one of these flags is given twice, claude drops the first value.
_ONCE = (
    "--agents --append-system-prompt --append-system-prompt-file --json-schema --system-prompt "
    "--system-prompt-file"
)


def grouped(flags: Sequence[str], strict: bool = True) -> list[list[str]]:
    """Group each flag with its values. If `strict`, refuse a word that belongs to no flag."""
    groups: list[list[str]] = []
    for word in flags:
        if "\0" in word or not is_encodable(word):
            raise _refuse("a flag is not UTF-8 text")
        if re.match(r"-[\w-]+(=|$)", word):
            groups.append([word])
        elif groups and (_takes_more(groups[-1]) or not strict):
            groups[-1].append(word)
        else:
            raise _refuse(f"{word[:40]!r} is no flag; the prompt goes before the `--`")
    return groups


def name_of(group: Sequence[str]) -> str:
    """Return the name of a group's flag, in its usual spelling."""
    name = group[0].partition("=")[0]
    if name[1:].isalnum():  # short flags may be run together
        return name[:2]
    return _OTHER_SPELLINGS.get(name, name)


def values_of(group: Sequence[str]) -> list[str]:
    _, equals, value = group[0].partition("=")
    return [value] if equals else list(group[1:])


def by_name(flags: Sequence[str]) -> dict[str, list[str]]:
    """Return each flag's name followed by all its values, under that name."""
    found: dict[str, list[str]] = {}
    for group in grouped(flags, strict=False):
        found.setdefault(name_of(group), [name_of(group)]).extend(values_of(group))
    return found


def without_flags(flags: Sequence[str], names: Collection[str]) -> list[str]:
    groups = grouped(flags, strict=False)
    return [word for group in groups if name_of(group) not in names for word in group]


def missing_folders(flags: Sequence[str], cwd: str) -> list[str]:
    """Return the values of `--add-dir` that name no folder, which `claude` would pass over."""
    given = by_name(flags).get("--add-dir", [])[1:]
    return [one for one in given if not os.path.isdir(os.path.join(cwd, os.path.expanduser(one)))]


def split_rules(value: str) -> list[str]:
    """Split a value of `--allowedTools` as `claude` does: at commas and spaces outside brackets."""
    return re.findall(r"(?:[^\s,(]|\([^)]*\)?)+", value)


def _takes_more(group: list[str]) -> bool:
    if "=" in group[0] or group[0] in _SWITCHES.split():
        return False
    return len(group) == 1 or group[0] in _LISTS.split()


def split_flags(flags: Sequence[str]) -> tuple[list[str], list[str]]:
    """Check the flags. Returns those to keep, and the values of `--settings`, which are merged."""
    passed, settings = [], []
    given: dict[str, list[str]] = {}
    for group in grouped(flags):
        name = name_of(group)
        for reason, refused in _REFUSED.items():
            if name in refused.split():
                raise _refuse(f"{name} can't be passed to claude: {reason}")
        if name in _ONCE.split() and given.setdefault(name, group) != group:
            raise _refuse(f"{name} is given twice, and claude would drop the first")
        if name == "--disallowedTools" and not values_of(group):
            raise _refuse(f"{name} needs a rule")
        if name != "--settings":
            passed += group
        elif value := "".join(values_of(group)):
            settings.append(value)
        else:
            raise _refuse("--settings needs a file or JSON")
    return passed, settings


def _refuse(message: str) -> InvalidInput:
    return InvalidInput(
        ErrorCode.BAD_FLAG, message, "correct the flags after `--` and run it again"
    )


def fork_flags(session_id: str) -> list[str]:
    """Return the flags that make `--resume` continue in a copy of the session, under a new id."""
    return ["--fork-session", "--session-id", session_id]
