"""Writes permission rules: a handle's own, the bridge's guards, and those that allow a call."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bridge.claude.config.settings_files import Layers, layers_of, parse_settings
from bridge.claude.launch.rule_syntax import fits_a_list, safe_spelling, with_safe_spellings
from bridge.claude.transcript.entries import field
from bridge.model.profile import Profile
from bridge.model.tool_calls import Call
from bridge.util.paths import as_glob

_OWN_FILES = ("bridge", "bridge.toml", "bridge-templates", "bridge-installed.json")
_GRANTING = "ask spawn resume retry tell set approve deny batch merge undo init agents -"
_NAMES_THE_BRIDGE = r"Bash\(.*(?:phanes-bridge|-m bridge)"
_MOVING_TOOL = "EnterWorktree"
_LONGEST_RULE = 200


def own_rules(profile: Profile) -> dict[str, Any]:
    """Return the profile's rules as settings.

    They go on the command line too. Only there do they hold under the policy
    `allowManagedPermissionRulesOnly`, and only settings can carry a rule with nested brackets.
    """
    rules = {"permissions": {"allow": profile.allow, "deny": profile.disallow}}
    absolute = parse_settings(json.dumps(rules), profile.cwd)["permissions"]
    absolute["ask"] = field(profile.claude_settings, list, "permissions", "ask")
    return {"permissions": {kind: with_safe_spellings(one) for kind, one in absolute.items()}}


def denying_flags(layers: Layers, profile: Profile) -> list[str]:
    """Return the flag that repeats the deny rules of the bridge's settings on the command line.

    A policy can void those settings, and the bridge can't see every policy.
    """
    rules = [rule for layer in layers for rule in field(layer, list, "permissions", "deny")]
    rules = [rule for rule in rules if fits_a_list(rule) and rule not in profile.disallow]
    return ["--disallowedTools", *dict.fromkeys(rules)]


def guards(profile: Profile, root: str, env: Mapping[str, str]) -> dict[str, Any]:
    """Return settings that keep a worker in its folder, and from widening its permissions."""
    inside = [f".phanes/{name}" for name in _OWN_FILES]
    paths = [
        f"{as_glob(root.rstrip('/'))}/{depth}{path}" for depth in ("", "**/") for path in inside
    ]
    files = [safe_spelling(f"Edit(/{path}{below})") for path in paths for below in ("", "/**")]
    # The folder can't be denied as a whole: it holds the worktrees, and Phanes's own files.
    endings = ("", "/", "/.", " *", "/ *")
    on_folder = [f"Bash({name} *.phanes{end})" for name in ("rm", "cp", "mv") for end in endings]
    # This tool needs no permission, and leads out of reach of the rules, the check and `changes`.
    moving = [] if _MOVING_TOOL in profile.allow else [_MOVING_TOOL]
    return {"permissions": {"deny": [*files, *on_folder, *moving, *_bridge_commands(profile, env)]}}


def _bridge_commands(profile: Profile, env: Mapping[str, str]) -> Iterator[str]:
    """Yield the deny rules that keep a worker from running the bridge.

    A project's permission to run it is meant for the orchestrator, so a worker needs its own.
    """
    granted = [
        rule for rule in profile.allow if rule == "Bash" or re.match(_NAMES_THE_BRIDGE, rule)
    ]
    bypass = profile.permission_mode == "bypassPermissions"
    if bypass or "--dangerously-skip-permissions" in profile.flags or "Bash" in granted:
        return
    if any(re.fullmatch(r"Bash\(phanes-bridge(:\*| ?\*)\)", rule) for rule in granted):
        return
    for layer in layers_of(profile, env):
        for rule in field(layer, list, "permissions", "allow"):
            other_way = isinstance(rule, str) and not rule.startswith("Bash(phanes-bridge")
            if other_way and re.match(_NAMES_THE_BRIDGE, rule) and rule not in granted:
                yield rule
    if not granted:
        yield "Bash(phanes-bridge:*)"
        return
    for command in _GRANTING.split():
        if not any(f"phanes-bridge {command}" in rule for rule in granted):
            yield f"Bash(phanes-bridge {command}*)"


def remedy(calls: Sequence[Call]) -> tuple[str, ...]:
    """Return the options of `set` that would allow these calls and no others."""
    rules = list(dict.fromkeys(map(_rule_for, calls)))
    if None in rules or len(rules) > 3:
        return ("--approvals",)
    return tuple(word for rule in rules for word in ("--allow", str(rule)))


def _rule_for(call: Call) -> str | None:
    """Return a rule that allows only this call, or None if there is no such rule."""
    command, path, url = (field(call.input, str, key) for key in ("command", "file_path", "url"))
    if call.tool == "Bash":
        is_plain = not re.search(r"[*?\[\]{}~`$;&|<>()\\]", command)
        rule = f"Bash({command})" if command and is_plain else None
    elif path:
        rule = (
            f"{'Read' if call.tool == 'Read' else 'Edit'}(/{as_glob(path)})"
            if path[0] == "/"
            else None
        )
    elif host := re.match(r"https?://([\w.-]+)", url):
        rule = f"WebFetch(domain:{host[1]})"
    else:
        rule = call.tool if re.fullmatch(r"[\w-]+", call.tool) else None
    return rule if rule and rule.isprintable() and len(rule) <= _LONGEST_RULE else None
