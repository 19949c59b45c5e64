"""Checking the flags that a caller passes through to `claude`."""

from collections.abc import Sequence

from bridge.rules.errors import InvalidInput
from bridge.rules.text import is_encodable

PERMISSION_MODES = (
    "acceptEdits",
    "auto",
    "bypassPermissions",
    "default",
    "dontAsk",
    "manual",
    "plan",
)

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
    "every invocation must run in one directory: make the worktree and give --cwd": "--worktree -w",
    "it would run no turn": "--help -h --version -v --",
    "give it before the `--`, where the bridge stores and checks it": (
        "--effort --agent --model --permission-mode"
    ),
    "it would be a fresh budget for each invocation: give --max-cost": "--max-budget-usd",
}


def split_flags(flags: Sequence[str]) -> tuple[list[str], list[str]]:
    """The flags to pass on as they are, and the values of `--settings`, which must be merged."""
    if flags and not flags[0].startswith("-"):
        raise _refuse(f"{flags[0][:40]!r} is no flag; the prompt goes before the `--`")
    passed, settings = [], []
    words = iter(flags)
    for word in words:
        if "\0" in word or not is_encodable(word):
            raise _refuse("a flag is not UTF-8 text")
        name, equals, value = word.partition("=")
        if name == "--settings":
            if not (value := value if equals else next(words, "")):
                raise _refuse("--settings needs a file or JSON")
            settings.append(value)
            continue
        if name[1:].isalnum():  # short flags may be run together, or run into their value
            name = name[:2]
        for reason, refused in _REFUSED.items():
            if name in refused.split():
                raise _refuse(f"{name} can't be passed to claude: {reason}")
        passed.append(word)
    return passed, settings


def _refuse(message: str) -> InvalidInput:
    return InvalidInput("bad_flag", message, "correct the flags after `--` and run it again")
