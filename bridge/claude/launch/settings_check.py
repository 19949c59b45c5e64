"""Compares the restrictions in the settings files with those that `claude` has loaded."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from bridge.claude.config.read_file import read_object
from bridge.claude.config.restrictions import Restriction, restrictions_in, restrictions_in_file
from bridge.claude.config.search_paths import Scope, managed_paths, settings_paths, skipped_settings
from bridge.claude.config.settings_files import parse_settings
from bridge.claude.launch.preflight import GIVEN, Loaded, Preflight
from bridge.claude.launch.rule_syntax import fits_a_list, safe_spelling
from bridge.claude.launch.tool_names import tool_meant_by
from bridge.claude.transcript.entries import field

_LOCK = "allowManagedPermissionRulesOnly"


class Written(NamedTuple):
    """A restriction, and the settings file that has it."""

    path: str
    restriction: Restriction


class Lost(NamedTuple):
    """A restriction that would not hold."""

    path: str
    cause: str
    holds_in: str | None = None
    """A folder in which a worker would have the restriction."""


def settings_problems(loaded: Loaded, scope: Scope) -> Iterator[tuple[str, str]]:
    """Yield the path and the cause for each settings file that is not fully applied."""
    yield from ignored_files(loaded)
    for one in _not_in_force(_written(scope, {}, loaded, skipped_settings(scope)), loaded):
        if one.path not in loaded.errors:
            yield one.path, _lost(one, loaded).cause


def ignored_files(loaded: Loaded) -> Iterator[tuple[str, str]]:
    for path, error in loaded.errors.items():
        yield path, f"claude ignores it, or a part of it, because of {error}"


def check_restrictions(
    preflight: Preflight, loaded: Loaded | None, scope: Scope, skipped: Sequence[str]
) -> tuple[list[Lost], tuple[str, ...]]:
    """Return the restrictions that are lost, and the rules that hold if the bridge repeats them.

    A valid rule has to be repeated if a policy voids it, or if `claude` skips its whole file, as
    under `--restricted`. The `skipped` files are left out.
    """
    if not loaded:
        return list(_in_invalid_json(settings_paths(scope))), ()
    written = _written(scope, preflight.settings, loaded, skipped)
    absent = _not_in_force(written, loaded)
    repeated = [one for one in absent if _may_be_valid(one, loaded)]
    if repeated:
        rules = {
            "permissions": {"deny": [safe_spelling(one.restriction.value) for one in repeated]}
        }
        again = preflight._replace(settings=rules).ask()
        invalid = _not_in_force(repeated, again) if again else repeated
        repeated = [one for one in repeated if one not in invalid]
    lost = [_lost(one, loaded) for one in absent if one not in repeated]
    if loaded.sources.get("policySettings", {}).get(_LOCK):
        repeated = [one for one in written if one.restriction.is_rule]
        lost += [
            Lost(path, f"managed settings have {_LOCK}, and no flag can carry {rule}")
            for path, rule in repeated
            if not fits_a_list(safe_spelling(rule.value))
        ]
    return lost, tuple(_absolute(one, scope) for one in repeated if not lost)


def _written(
    scope: Scope, given: Mapping[str, Any], loaded: Loaded, skipped: Sequence[str]
) -> list[Written]:
    # Of several managed files only one may count, so those are looked at only if they are faulty.
    faulty = [path for path in managed_paths(scope) if path in loaded.errors]
    found = [
        Written(path, restriction)
        for path in settings_paths(scope) + faulty
        if path not in skipped
        for restriction in restrictions_in_file(path)[0]
    ]
    return found + [Written(GIVEN, restriction) for restriction in restrictions_in(given)]


def _not_in_force(written: list[Written], loaded: Loaded) -> list[Written]:
    """`claude` drops a rule that it can't parse without an error, so each rule is looked for."""
    held = set()
    for settings in loaded.sources.values():
        held |= {one for one in restrictions_in(settings) if not one.is_rule}
        denied = rules_in(settings, "deny")
        held |= {Restriction("deny", rule) for rule in denied}
        held |= {Restriction("ask", rule) for rule in denied + rules_in(settings, "ask")}

    def holds(path: str, one: Restriction) -> bool:
        if one.is_rule:
            is_loaded = one in held or one._replace(value=safe_spelling(one.value)) in held
            return is_loaded and not tool_meant_by(one.value)
        return one in held or (bool(one.value) and path not in loaded.errors)

    return [one for one in written if not holds(*one)]


def _may_be_valid(one: Written, loaded: Loaded) -> bool:
    """True for a rule that stands in its right place, in a file that `claude` finds valid."""
    in_place = one.restriction.value in rules_in(read_object(one.path), one.restriction.key)
    return in_place and one.path not in loaded.errors


def rules_in(settings: Mapping[str, Any], kind: str) -> list[str]:
    return list(map(str, field(settings, list, "permissions", kind)))


def _lost(one: Written, loaded: Loaded) -> Lost:
    path, restriction = one
    cause = f"claude does not apply {restriction}"
    if path in loaded.errors:
        return Lost(path, f"{cause}, because of {loaded.errors[path]}")
    if tool := restriction.is_rule and tool_meant_by(restriction.value):
        return Lost(path, f"{cause}, whose tool is spelt {tool}")
    if restriction.is_rule:
        cause += f", which must be valid and stand in the one list `permissions.{restriction.key}`"
    return Lost(path, cause)


def _in_invalid_json(paths: list[str]) -> Iterator[Lost]:
    for path in paths:
        found, is_valid = restrictions_in_file(path)
        if found and not is_valid:
            yield Lost(
                path, f"claude does not apply {found[0]}, because the file is not valid JSON"
            )


def _absolute(one: Written, scope: Scope) -> str:
    """In a user's settings, `/x` is below Claude Code's folder. Elsewhere it is in the project."""
    folder = scope.home if os.path.dirname(one.path) == scope.home else scope.cwd
    rules = json.dumps({"permissions": {"deny": [one.restriction.value]}})
    return safe_spelling(parse_settings(rules, folder)["permissions"]["deny"][0])
