"""Gives a permission rule one stored form, however a caller gave it.

A profile keeps all its rules in `allow` and `disallow`, and none in its flags or its settings. In a
stored rule, a path with one leading slash is relative to the worker's folder. The rules of a
settings file have been made absolute by then, since theirs are relative to that file.
"""

from collections.abc import Collection
from typing import Any

from bridge.claude.launch.flags import RULE_FLAGS, grouped, name_of, split_rules, values_of
from bridge.model.options import Options
from bridge.model.profile import Profile

_IN_SETTINGS = {"allow": "allow", "deny": "disallow"}


def gather_rules(options: Options) -> Options:
    """Move the rules in the given flags and settings to `allow` and `disallow`.

    Two effects depend on how a rule was given, so the result has a key for each. `lifts` holds the
    rules of `--allow`, which alone can lift a stored deny rule. `replaces_allow` is true after
    `--allowedTools`, which replaces the stored list as any other flag would.
    """
    rules = {name: list(options.get(name, ())) for name in RULE_FLAGS.values()}
    gathered = options | ({"lifts": options["allow"]} if "allow" in options else {})
    if "flags" in options:
        gathered["flags"] = []
        for group in grouped(options["flags"]):
            if name := RULE_FLAGS.get(name_of(group)):
                rules[name] += [rule for value in values_of(group) for rule in split_rules(value)]
                gathered |= {"replaces_allow": True} if name == "allow" else {}
            else:
                gathered["flags"] += group
    if "claude_settings" in options:
        settings: dict[str, Any] = dict(options["claude_settings"])
        permissions = dict(settings.pop("permissions", {}))
        for key, name in _IN_SETTINGS.items():
            rules[name] += permissions.pop(key, [])
        gathered["claude_settings"] = settings | (
            {"permissions": permissions} if permissions else {}
        )
    return gathered | {name: tuple(dict.fromkeys(found)) for name, found in rules.items() if found}


def without_overruled(profile: Profile, options: Options, drop: Collection[str]) -> Profile:
    """Return the profile without the rules that these options and `drop` take away."""
    allow = () if options.get("replaces_allow") or "--allowedTools" in drop else profile.allow
    disallow = () if "--disallowedTools" in drop else profile.disallow
    denied, lifted = {*options.get("disallow", ()), *drop}, {*options.get("lifts", ()), *drop}
    return profile._replace(
        allow=tuple(rule for rule in allow if rule not in denied),
        disallow=tuple(rule for rule in disallow if rule not in lifted),
    )


def tools_changed_by(profile: Profile) -> set[str]:
    """Return the tools that the profile's rules add to the model's request or take out of it.

    `claude` leaves out a tool that is denied as a whole. It offers its two search tools only when a
    rule allows one of them.
    """
    searches = any(rule.partition("(")[0] in ("Glob", "Grep") for rule in profile.allow)
    removed = {f"-{rule}" for rule in profile.disallow if "(" not in rule}
    return removed | ({"+Glob", "+Grep"} if searches else set())
