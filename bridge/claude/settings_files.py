"""The one `--settings` file of an invocation. Of two such flags, `claude` drops the first."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from bridge.rules.effort import Effort
from bridge.rules.paths import upward
from bridge.rules.profile import Profile
from bridge.rules.text import decode

EFFORT_VARIABLE = "CLAUDE_CODE_EFFORT_LEVEL"

_BLOCK = "echo 'Tools are blocked. Answer from what you know.' >&2; exit 2"
# A hook leaves the request's tool list, and so the prompt cache, as it was.
_BLOCK_BY_HOOK = {
    "hooks": {"PreToolUse": [{"matcher": "*", "hooks": [{"type": "command", "command": _BLOCK}]}]}
}
_BLOCK_BY_RULE = {"permissions": {"deny": ["*"]}}
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def parse_settings(text: str, folder: str) -> dict[str, Any]:
    """A caller's settings, made to mean the same wherever they are kept. Raises ValueError.

    In a file rule, `/x` is relative to the folder of the settings file. Copied as it stands, a
    deny rule would protect nothing.
    """
    settings = json.loads(text)
    if not isinstance(settings, dict):
        raise ValueError("it must be a JSON object")
    for key in ("env", "hooks", "permissions"):
        if not isinstance(settings.get(key, {}), dict):
            raise ValueError(f"its {key!r} must be an object")
    anchor = re.sub(r"([*?\[\]])", r"\\\1", folder.rstrip("/"))
    file_rule = r"^(Read|Edit|Write|MultiEdit|NotebookEdit|Glob|Grep)\((?=/(?!/))"
    for kind in ("allow", "ask", "deny"):
        rules = settings.get("permissions", {}).get(kind, [])
        if not isinstance(rules, list) or not all(isinstance(rule, str) for rule in rules):
            raise ValueError(f"its permissions.{kind} must be a list of rules")
        rules[:] = [re.sub(file_rule, lambda tool: f"{tool[0]}/{anchor}", rule) for rule in rules]
    return settings


def merge(layers: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Objects are merged and lists joined, as `claude` does it; otherwise the last one wins."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            earlier = merged.get(key)
            if isinstance(earlier, dict) and isinstance(value, dict):
                value = merge([earlier, value])
            elif isinstance(earlier, list) and isinstance(value, list):
                value = earlier + value
            merged[key] = value
    return merged


def invocation_settings(
    profile: Profile, effort: Effort, env: Mapping[str, str], block_tools: bool
) -> bytes:
    # The flag alone loses to this variable, in the environment or in any settings file.
    # With `verbose` on anywhere, stdout would be the whole conversation.
    layers = [profile.claude_settings, {"env": {EFFORT_VARIABLE: effort}, "verbose": False}]
    if block_tools:
        layers.append(_BLOCK_BY_HOOK if _hooks_run(profile, env) else _BLOCK_BY_RULE)
    return json.dumps(merge(layers), indent=2).encode()


def claude_home(env: Mapping[str, str]) -> str:
    home = env.get("HOME") or os.path.expanduser("~")
    return env.get("CLAUDE_CONFIG_DIR") or os.path.join(home, ".claude")


def settings_files(cwd: str, env: Mapping[str, str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The readable settings files that `claude` may load in `cwd`, each with its content."""
    paths = [
        os.path.join(claude_home(env), "settings.json"),
        os.path.join(cwd, ".claude", "settings.json"),
        # It takes the one at the repository's root too.
        *(os.path.join(folder, ".claude", "settings.local.json") for folder in upward(cwd)),
        *(os.path.join(folder, "managed-settings.json") for folder in _MANAGED),
    ]
    for path in paths:
        with suppress(OSError, ValueError, RecursionError), open(path, "rb") as file:
            yield path, parse_settings(decode(file.read()), os.path.dirname(path))


def _hooks_run(profile: Profile, env: Mapping[str, str]) -> bool:
    layers = [profile.claude_settings, *(found for _, found in settings_files(profile.cwd, env))]
    variables = merge([env, *(layer.get("env", {}) for layer in layers)])
    return not (
        {"--bare", "--safe-mode"} & set(profile.flags)
        or variables.get("CLAUDE_CODE_SIMPLE")
        or variables.get("CLAUDE_CODE_SAFE_MODE")
        or any(
            layer.get("disableAllHooks") or layer.get("allowManagedHooksOnly") for layer in layers
        )
    )


def own_state(env: Mapping[str, str]) -> dict[str, Any]:
    """The content of Claude Code's own `.claude.json`, if it can be read."""
    folder = env.get("CLAUDE_CONFIG_DIR") or os.path.dirname(claude_home(env))
    with suppress(OSError, ValueError), open(os.path.join(folder, ".claude.json"), "rb") as file:
        return parse_settings(decode(file.read()), folder)
    return {}


def has_subscription(env: Mapping[str, str]) -> bool:
    """Whether someone has logged in. The credentials themselves are not opened."""
    return bool(
        env.get("CLAUDE_CODE_OAUTH_TOKEN")
        or os.path.exists(os.path.join(claude_home(env), ".credentials.json"))
        or own_state(env).get("oauthAccount")
    )
