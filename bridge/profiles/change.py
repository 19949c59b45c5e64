"""Changing a profile, for `set` and `--from`. Restrictions add up, and none goes unannounced."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bridge.claude.config.settings_files import merge
from bridge.claude.launch.flags import grouped, name_of, values_of
from bridge.claude.launch.permissions import ALLOW_FLAGS, DISALLOW_FLAGS, rules_in
from bridge.model.profile import Profile

_PLAIN = (
    "model",
    "permission_mode",
    "approvals",
    "max_cost",
    "timeout",
    "max_tokens",
    "max_resumes",
    "cwd",
)
# Any other flag may change the tools or the system prompt.
_KEEP_THE_PREFIX = (*ALLOW_FLAGS, *DISALLOW_FLAGS, "--max-turns", "--fallback-model", "--debug")
_RESTRICTING = ("--tools", "--restricted", "--strict-mcp-config", "--max-turns")


def amended(profile: Profile, options: Mapping[str, Any], drop: Sequence[str] = ()) -> Profile:
    """`drop` names stored flags. To allow the very rule that is disallowed lifts that."""
    allow, disallow = options.get("allow", ()), options.get("disallow", ())
    given = grouped(options.get("flags", []), strict=False)
    replaced = {_name(group) for group in given} - {DISALLOW_FLAGS[0]}
    replaced |= {usual_spelling(flag) for flag in drop}
    kept = [group for group in grouped(profile.flags, strict=False) if _name(group) not in replaced]
    kept = [_less(group, allow) for group in kept]
    groups = [group for group in kept if group not in given] + given
    settings = {} if "--settings" in drop else _without_denials(profile.claude_settings, allow)
    return profile._replace(
        **{name: options[name] for name in _PLAIN if name in options},
        allow=_joined(profile.allow, allow, less=disallow),
        disallow=_joined([rule for rule in profile.disallow if rule not in allow], disallow),
        flags=[word for group in groups for word in group],
        claude_settings=merge([settings, options.get("claude_settings", {})]),
    )


def differences(old: Profile, new: Profile) -> Iterator[str]:
    """Each change, in words. A flag's values may be secrets, so only its name is given."""
    for name in _PLAIN:
        before, after = getattr(old, name), getattr(new, name)
        if before != after:
            yield f"{name} is {_shown(after)} (was {_shown(before)})"
    yield from (f"allows {rule}" for rule in _allowed(new) if rule not in _allowed(old))
    yield from (f"no longer allows {rule}" for rule in _allowed(old) if rule not in _allowed(new))
    yield from (f"disallows {rule}" for rule in _denied(new) if rule not in _denied(old))
    yield from lifted(old, new)
    for name in _changed_flags(old, new):
        if name not in _RESTRICTING or name not in _by_name(old):
            yield f"{name} is {'set' if name in _by_name(new) else 'dropped'}"
    if old.claude_settings != new.claude_settings:
        yield "its --settings are changed"


def lifted(old: Profile, new: Profile) -> Iterator[str]:
    """The restrictions that are, or may be, taken away."""
    yield from (f"no longer disallows {rule}" for rule in _denied(old) if rule not in _denied(new))
    for name in _changed_flags(old, new):
        if name in _RESTRICTING and name in _by_name(old):
            before, after = (" ".join(_by_name(one).get(name, [])) for one in (old, new))
            yield f"has `{after}` in place of `{before}`" if after else f"no longer has `{before}`"


def costs_the_prefix(old: Profile, new: Profile) -> bool:
    """A rule for a whole tool takes that tool out of the request."""
    whole_tools = [{rule for rule in _denied(one) if "(" not in rule} for one in (old, new)]
    flags = set(_changed_flags(old, new)) - set(_KEEP_THE_PREFIX)
    other_request = (old.model, old.agent, old.schema) != (new.model, new.agent, new.schema)
    return other_request or bool(flags) or whole_tools[0] != whole_tools[1]


def usual_spelling(flag: str) -> str:
    """`claude` takes the lists of rules under two names each."""
    return next((names[0] for names in (ALLOW_FLAGS, DISALLOW_FLAGS) if flag in names), flag)


def _name(group: Sequence[str]) -> str:
    return usual_spelling(name_of(group))


def _less(group: list[str], allowed: Sequence[str]) -> list[str]:
    """A list of disallowed tools without those rules."""
    rules = rules_in(group, DISALLOW_FLAGS)
    left = [rule for rule in rules if rule not in allowed]
    if left == rules:
        return group
    return [DISALLOW_FLAGS[0], *left] if left else []


def _without_denials(settings: dict[str, Any], allowed: Sequence[str]) -> dict[str, Any]:
    permissions = settings.get("permissions", {})
    if "deny" not in permissions:
        return settings
    left = [rule for rule in permissions["deny"] if rule not in allowed]
    return settings | {"permissions": permissions | {"deny": left}}


def _joined(
    first: Sequence[str], second: Sequence[str], less: Sequence[str] = ()
) -> tuple[str, ...]:
    return tuple(rule for rule in dict.fromkeys([*first, *second]) if rule not in less)


def _allowed(profile: Profile) -> list[str]:
    return [*profile.allow, *rules_in(profile.flags, ALLOW_FLAGS)]


def _denied(profile: Profile) -> list[str]:
    in_settings = profile.claude_settings.get("permissions", {}).get("deny", [])
    return [*profile.disallow, *rules_in(profile.flags, DISALLOW_FLAGS), *in_settings]


def _by_name(profile: Profile) -> dict[str, list[str]]:
    """The flags, less the lists of rules."""
    found: dict[str, list[str]] = {}
    for group in grouped(profile.flags, strict=False):
        if name_of(group) not in (*ALLOW_FLAGS, *DISALLOW_FLAGS):
            found.setdefault(name_of(group), [name_of(group)]).extend(values_of(group))
    return found


def _changed_flags(old: Profile, new: Profile) -> list[str]:
    before, after = _by_name(old), _by_name(new)
    return [name for name in before | after if before.get(name) != after.get(name)]


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return f"{value:g}"
    return "unset" if value is None else str(value)
