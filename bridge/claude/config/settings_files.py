"""Reads Claude Code's settings, and builds the `--settings` file of an invocation.

Everything goes into one file, because `claude` drops the first of two `--settings` flags.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from bridge.claude.config.read_file import read_object
from bridge.claude.config.search_paths import Scope, managed_paths, settings_paths, user_folder
from bridge.claude.transcript.entries import field
from bridge.model.effort import Effort
from bridge.model.profile import Profile
from bridge.util.paths import as_glob
from bridge.util.values import MAX_DEPTH, is_too_deep

Layers = Sequence[Mapping[str, Any]]

GUARD_EVENTS = ("PreToolUse", "UserPromptSubmit")
"""A hook of one of these events is a guard, since it can block a tool call or a prompt."""
EFFORT_VARIABLE = "CLAUDE_CODE_EFFORT_LEVEL"
_BODY_VARIABLE = "CLAUDE_CODE_EXTRA_BODY"
HISTORY_VARIABLE = "CLAUDE_CODE_SKIP_PROMPT_HISTORY"
"""If this variable is set, `claude` saves no session."""
_NO_HOOKS_VARIABLES = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
LOADING_VARIABLES = (*_NO_HOOKS_VARIABLES, "CLAUDE_CODE_RESTRICTED")
"""Each of these variables makes `claude` skip agent files or settings files."""

_BLOCK = "echo 'Tools are blocked. Answer from what you know.' >&2; exit 2"
# A hook leaves the request's tool list, and so the prompt cache, as it was.
_BLOCK_BY_HOOK = {
    "hooks": {"PreToolUse": [{"matcher": "*", "hooks": [{"type": "command", "command": _BLOCK}]}]}
}
_BLOCK_BY_RULE = {"permissions": {"deny": ["*"]}}
# Where no mode is in force, some versions choose `auto`, in which a classifier grants tools.
# To name another mode here would override the one in the user's own settings.
_NO_AUTO_MODE = {"permissions": {"disableAutoMode": "disable"}}
# Without this, `claude` runs commands unconfined on a machine where its sandbox can't start.
_SANDBOX_REQUIRED = {"sandbox": {"failIfUnavailable": True}}


def parse_settings(text: str, folder: str) -> dict[str, Any]:
    """Parse a caller's settings, and make their rules' paths absolute. Raises ValueError.

    In a file rule, `/x` is relative to the folder of the settings file. Copied unchanged into
    another file, a deny rule would protect nothing.
    """
    settings = json.loads(text, object_pairs_hook=_without_repeats)
    if not isinstance(settings, dict):
        raise ValueError("it must be a JSON object")
    if is_too_deep(settings):
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    for key in ("env", "hooks", "permissions"):
        if not isinstance(settings.get(key, {}), dict):
            raise ValueError(f"its {key!r} must be an object")
    anchor = as_glob(folder.rstrip("/"))
    file_rule = r"^(Read|Edit|Write|MultiEdit|NotebookEdit|Glob|Grep)\((?=/(?!/))"
    for kind in ("allow", "ask", "deny"):
        rules = settings.get("permissions", {}).get(kind, [])
        if not isinstance(rules, list) or not all(isinstance(rule, str) for rule in rules):
            raise ValueError(f"its permissions.{kind} must be a list of rules")
        rules[:] = [re.sub(file_rule, lambda tool: f"{tool[0]}/{anchor}", rule) for rule in rules]
    return settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        # A plain value may repeat, since people use a key such as "//" for comments.
        if isinstance(found.get(key), dict | list) and found[key] != value:
            raise ValueError(f"it has the key {key[:40]!r} twice, and the first would be dropped")
        found[key] = value
    return found


def merge(layers: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Merge settings as `claude` does: objects merge, lists join, and other values are replaced."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            earlier = merged.get(key)
            if isinstance(earlier, dict) and isinstance(value, dict):
                value = merge([earlier, value])
            elif isinstance(earlier, list) and isinstance(value, list):
                value = list({json.dumps(item): item for item in earlier + value}.values())
            merged[key] = value
    return merged


def invocation_settings(
    profile: Profile, effort: Effort, env: Mapping[str, str], block_tools: bool, more: Layers
) -> bytes:
    """Return the content of an invocation's settings file. `more` holds the bridge's additions."""
    # The effort's variable beats `--effort`, from the environment or from any settings file.
    # With `verbose` on anywhere, stdout would be the whole conversation.
    own = {"env": {EFFORT_VARIABLE: effort, HISTORY_VARIABLE: ""}, "verbose": False}
    layers = [profile.claude_settings, *more, own, _pinned_body(profile, env)]
    if not _names_auto_mode(profile, env):
        layers.append(_NO_AUTO_MODE)
    if block_tools:
        layers.append(_BLOCK_BY_HOOK if _can_block_by_hook(profile, env) else _BLOCK_BY_RULE)
    elif _sandbox_may_lapse(profile, env):
        layers.append(_SANDBOX_REQUIRED)
    return json.dumps(merge(layers), indent=2).encode()


def _pinned_body(profile: Profile, env: Mapping[str, str]) -> dict[str, Any]:
    """Return settings that take the effort and the model out of the requests' extra body."""
    body = _extra_body(variables_in_force(profile, env))
    kept = {key: value for key, value in body.items() if key != "model" or not profile.model}
    if "effort" in (config := field(body, dict, "output_config")):
        kept["output_config"] = {key: value for key, value in config.items() if key != "effort"}
        if not kept["output_config"]:
            del kept["output_config"]
    return {} if kept == body else {"env": {_BODY_VARIABLE: json.dumps(kept)}}


def _extra_body(variables: Mapping[str, Any]) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        body = json.loads(str(variables.get(_BODY_VARIABLE, "")))
        return body if isinstance(body, dict) else {}
    return {}


def managed_effort(profile: Profile, env: Mapping[str, str]) -> str | None:
    """Return the effort that managed settings impose, since those beat the bridge's own."""
    layers = map(read_object, managed_paths(scope_of(profile, env)))
    variables = merge(field(layer, dict, "env") for layer in layers)
    in_body = field(_extra_body(variables), str, "output_config", "effort")
    return (in_body or str(variables.get(EFFORT_VARIABLE, ""))).strip().lower() or None


def agent_in_settings(profile: Profile, env: Mapping[str, str]) -> str | None:
    """Return the agent that the settings' `agent` key names, unless `claude` is to load none."""
    scope = scope_of(profile, env)
    skips = any(map(scope.has, ("--bare", "--restricted", "--safe-mode")))
    if skips or any(is_on(env.get(name)) for name in LOADING_VARIABLES):
        return None
    named = [field(layer, str, "agent") for layer in layers_of(profile, env)]
    return next(filter(None, reversed(named)), None)


def variables_in_force(profile: Profile, env: Mapping[str, str]) -> dict[str, str]:
    """Return the worker's environment as the settings files leave it."""
    layers = [env, *(field(layer, dict, "env") for layer in layers_of(profile, env))]
    return {name: str(value) for layer in layers for name, value in layer.items()}


def can_block_tools(profile: Profile, env: Mapping[str, str]) -> bool:
    """False if managed settings disable both our hooks and the rules in our settings file."""
    managed = map(read_object, managed_paths(scope_of(profile, env)))
    rules_count = not any(layer.get("allowManagedPermissionRulesOnly") for layer in managed)
    return rules_count or _can_block_by_hook(profile, env)


def claude_home(env: Mapping[str, str]) -> str:
    return env.get("CLAUDE_CONFIG_DIR") or user_folder(env)


def given_settings(profile: Profile) -> dict[str, Any]:
    """Return the caller's `--settings` together with the profile's deny rules."""
    return merge([profile.claude_settings, {"permissions": {"deny": list(profile.disallow)}}])


def scope_of(profile: Profile, env: Mapping[str, str]) -> Scope:
    return Scope(profile.cwd, profile.config_dir or user_folder(env), profile.flags)


def is_on(value: object) -> bool:
    """True if an environment variable with that value counts as switched on."""
    return str(value or "").strip().lower() not in ("", "0", "false", "no", "off")


def hook_switch(
    profile: Profile, env: Mapping[str, str], ordinary: Layers, managed: Layers
) -> str | None:
    """Return what turns our hooks off under these settings, if anything. Lists go weakest first."""
    for flag in ("--bare", "--safe-mode"):
        if scope_of(profile, env).has(flag):
            return f"it runs with {flag}"
    layers = [*ordinary, profile.claude_settings, *managed]
    for name in _NO_HOOKS_VARIABLES:
        if is_on(env.get(name)) or any(is_on(field(one, dict, "env").get(name)) for one in layers):
            return f"{name} is set"
    switches = [layer["disableAllHooks"] for layer in layers if "disableAllHooks" in layer]
    if switches and switches[-1]:
        return "its settings have disableAllHooks"
    for layer in managed:
        if layer.get("allowManagedHooksOnly"):
            return "managed settings have allowManagedHooksOnly"
        locked = layer.get("strictPluginOnlyCustomization")
        locks_hooks = "hooks" in locked if isinstance(locked, list) else bool(locked)
        if locks_hooks:
            return "managed settings have strictPluginOnlyCustomization"
    return None


def suspected_hook_switch(profile: Profile, env: Mapping[str, str]) -> str | None:
    """Return what may turn our hooks off. Each file counts alone, as `claude` may drop the rest."""
    scope = scope_of(profile, env)
    reasons = [hook_switch(profile, env, [], [])]
    reasons += [hook_switch(profile, env, [read_object(p)], []) for p in settings_paths(scope)]
    reasons += [hook_switch(profile, env, [], [read_object(p)]) for p in managed_paths(scope)]
    return next(filter(None, reasons), None)


def _can_block_by_hook(profile: Profile, env: Mapping[str, str]) -> bool:
    """True if a hook can block tools. A shell prefix may lose the hook's exit code."""
    variables = [env, *(field(layer, dict, "env") for layer in layers_of(profile, env))]
    prefixed = any(one.get("CLAUDE_CODE_SHELL_PREFIX") for one in variables)
    return not prefixed and not suspected_hook_switch(profile, env)


def _sandbox_may_lapse(profile: Profile, env: Mapping[str, str]) -> bool:
    sandbox = merge(field(layer, dict, "sandbox") for layer in layers_of(profile, env))
    return bool(sandbox.get("enabled")) and "failIfUnavailable" not in sandbox


def _names_auto_mode(profile: Profile, env: Mapping[str, str]) -> bool:
    modes = [field(layer, str, "permissions", "defaultMode") for layer in layers_of(profile, env)]
    strongest = next(filter(None, [profile.permission_mode, *reversed(modes)]), None)
    return strongest == "auto"


def layers_of(profile: Profile, env: Mapping[str, str]) -> Layers:
    """Return the content of every settings file that may load, weakest first."""
    scope = scope_of(profile, env)
    ordinary, managed = settings_paths(scope), managed_paths(scope)
    return [*map(read_object, ordinary), profile.claude_settings, *map(read_object, managed)]
