"""Warns of variables, settings and flags that silently change who pays or what runs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bridge.claude.config.read_file import read_object
from bridge.claude.config.search_paths import Scope, managed_paths, settings_paths
from bridge.claude.config.settings_files import (
    EFFORT_VARIABLE,
    HISTORY_VARIABLE,
    claude_home,
    is_on,
)
from bridge.claude.transcript import jsonlines
from bridge.claude.transcript.entries import field
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning
from bridge.model.parsing import names_no_tool

_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_BODY_VARIABLE = "CLAUDE_CODE_EXTRA_BODY"


def variables_by_place(scope: Scope, env: Mapping[str, str]) -> dict[str, Mapping[str, Any]]:
    """Return the variables that the environment and each settings file set, weakest place first."""
    paths = settings_paths(scope) + managed_paths(scope)
    in_files = {path: field(read_object(path), dict, "env") for path in paths}
    return {"the environment": env, **in_files}


def launch_warnings(
    scope: Scope, env: Mapping[str, str], given: Mapping[str, Any], disallow: Sequence[str] = ()
) -> Iterator[TurnWarning]:
    """Yield a warning for each setting that would surprise the caller.

    `given` is the caller's own `--settings`. Each message ends with `; ` and then its fix.
    """
    places = variables_by_place(scope, env) | {"--settings": field(given, dict, "env")}
    # The place with the highest precedence wins, and an empty value there unsets the variable.
    place_of = {name: place for place, variables in places.items() for name in variables}
    values = {name: str(places[place][name]) for name, place in place_of.items()}

    key = next(filter(values.get, _KEY_VARIABLES), None)
    if key and has_subscription(env):
        yield TurnWarning(
            WarningCode.API_KEY_BILLED,
            f"{key} is set in {place_of[key]}, so workers are billed to it, and not to the "
            "subscription that is logged in; unset it to use the subscription",
        )
    body = jsonlines.parse(values.get(_BODY_VARIABLE, "").encode(errors="replace"))
    if field(body, str, "output_config", "effort"):
        yield TurnWarning(
            WarningCode.EFFORT_OVERRIDDEN,
            f"{_BODY_VARIABLE} in {place_of[_BODY_VARIABLE]} names an effort, which beats the "
            "bridge's pin; take the effort out of it",
        )
    if given.get("effortLevel") or places["--settings"].get(EFFORT_VARIABLE):
        message = "--settings names an effort, which the bridge's pin beats; give --effort instead"
        yield TurnWarning(WarningCode.SETTINGS_IGNORED, message)
    for rule in filter(names_no_tool, disallow):
        message = f"claude ignores the disallowed tool {rule}; write it with its capital"
        yield TurnWarning(WarningCode.SETTINGS_IGNORED, message)
    if is_on(values.get(HISTORY_VARIABLE)) and place_of[HISTORY_VARIABLE] in managed_paths(scope):
        yield TurnWarning(
            WarningCode.SESSION_NOT_KEPT,
            f"{HISTORY_VARIABLE} is set in {place_of[HISTORY_VARIABLE]}, so no session can be "
            "resumed; ask whoever manages this machine to remove it",
        )


def own_state(env: Mapping[str, str]) -> dict[str, Any]:
    """Return the content of Claude Code's `.claude.json`, or an empty dict if it is unreadable."""
    folder = env.get("CLAUDE_CONFIG_DIR") or os.path.dirname(claude_home(env))
    return read_object(os.path.join(folder, ".claude.json"))


def has_subscription(env: Mapping[str, str]) -> bool:
    """True if someone has logged in to a subscription. The credentials file is not opened."""
    return bool(
        env.get("CLAUDE_CODE_OAUTH_TOKEN")
        or os.path.exists(os.path.join(claude_home(env), ".credentials.json"))
        or own_state(env).get("oauthAccount")
    )
