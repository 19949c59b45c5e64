"""Warns of variables, settings and flags that silently change who pays or what runs."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from bridge.claude.config.read_file import read_object
from bridge.claude.config.search_paths import Scope, managed_paths, settings_paths, state_path
from bridge.claude.config.settings_files import (
    HISTORY_VARIABLE,
    claude_home,
    is_on,
)
from bridge.claude.transcript.entries import field
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning

_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")


def variables_by_place(scope: Scope, env: Mapping[str, str]) -> dict[str, Mapping[str, Any]]:
    """Return the variables that the environment and each settings file set, weakest place first."""
    paths = settings_paths(scope) + managed_paths(scope)
    in_files = {path: field(read_object(path), dict, "env") for path in paths}
    return {"the environment": env, **in_files}


def launch_warnings(
    scope: Scope, env: Mapping[str, str], given: Mapping[str, Any]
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
    if is_on(values.get(HISTORY_VARIABLE)) and place_of[HISTORY_VARIABLE] in managed_paths(scope):
        yield TurnWarning(
            WarningCode.SESSION_NOT_KEPT,
            f"{HISTORY_VARIABLE} is set in {place_of[HISTORY_VARIABLE]}, so no session can be "
            "resumed; ask whoever manages this machine to remove it",
        )


def own_state(env: Mapping[str, str]) -> dict[str, Any]:
    """Return the content of Claude Code's `.claude.json`, or an empty dict if it is unreadable."""
    return read_object(state_path(env.get("CLAUDE_CONFIG_DIR"), env))


def has_subscription(env: Mapping[str, str]) -> bool:
    """True if someone has logged in to a subscription. The credentials file is not opened."""
    return bool(
        env.get("CLAUDE_CODE_OAUTH_TOKEN")
        or os.path.exists(os.path.join(claude_home(env), ".credentials.json"))
        or own_state(env).get("oauthAccount")
    )
