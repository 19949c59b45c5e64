"""Compares a profile with the options of a later call, or with another profile."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from bridge.claude.config.restrictions import restrictions_in
from bridge.claude.launch.flags import by_name
from bridge.model.options import (
    GRANTING_MODES,
    OPTIONS,
    STORED,
    Combine,
    Options,
    Respawn,
    TurnOptions,
    flag_of,
    options_of,
)
from bridge.model.profile import Profile
from bridge.profiles.permissions import tools_changed_by
from bridge.profiles.set import combined

T = TypeVar("T")

# Any other flag may change the tools or the system prompt.
_KEEP_THE_CACHE = ("--max-turns", "--fallback-model", "--debug")
_RESTRICTING_FLAGS = ("--tools", "--restricted", "--strict-mcp-config", "--max-turns")


def differing_options(options: Options, profile: Profile) -> list[str]:
    """Return the flags of the given launch options that the profile doesn't already satisfy."""
    names = (options.keys() & STORED.keys()) - options_of(TurnOptions).keys()
    names -= {name for name, option in OPTIONS.items() if not option.compared}
    if profile.worktree:
        names.discard("cwd")  # the profile has the worktree's copy of that folder
    differing = set()
    for name in names:
        stored = getattr(profile, name)
        if combined(STORED[name].combine, stored, options[name]) != stored:
            differing.add(name)
    if (set(options.get("lifts", ())) - set(options.get("disallow", ()))) & set(profile.disallow):
        differing.add("allow")
    return [flag_of(name) for name in sorted(differing)]


def lost_by_respawn(closed: Profile, new: Profile, options: Options, by_batch: bool) -> list[str]:
    """Return what an `ask` with these options must repeat of a closed handle.

    That is each restriction. A batch closes handles unasked, so there a bare `ask` was probably
    meant as a resume, and its other options count too.
    """
    watched = {name: one for name, one in STORED.items() if one.respawn is not Respawn.OPTIONAL}
    is_bare = by_batch and not options.keys() & watched.keys()
    if not by_batch and closed.permission_mode in GRANTING_MODES:
        del watched["permission_mode"]
    lost = []
    for name, stored in watched.items():
        if is_bare or stored.respawn is Respawn.REQUIRED:
            before, after = getattr(closed, name), getattr(new, name)
            if stored.combine is Combine.ADD:
                lost += [f"{flag_of(name)} {item}" for item in _missing(before, after)]
            elif before and not after:
                lost.append(flag_of(name))
    flags = _missing(by_name(closed.flags), by_name(new.flags))
    lost += [flag for flag in flags if flag in _RESTRICTING_FLAGS]
    settings = _missing(
        restrictions_in(closed.claude_settings), restrictions_in(new.claude_settings)
    )
    return lost + [f"{one} of --settings" for one in settings]


def describe_differences(old: Profile, new: Profile) -> Iterator[str]:
    """Yield each difference in words. A flag's value may be a secret, so only its name is given."""
    for name, stored in STORED.items():
        before, after = getattr(old, name), getattr(new, name)
        if before == after:
            continue
        if stored.combine is Combine.REPLACE:
            yield f"{name} is {_shown(after)} (was {_shown(before)})"
        elif stored.combine is Combine.ADD:
            yield from (f"{name}s {item}" for item in _missing(after, before))
            if stored.respawn is not Respawn.REQUIRED:
                yield from (f"no longer {name}s {item}" for item in _missing(before, after))
        elif stored.combine is Combine.MERGE:
            yield f"its {flag_of(name)} are changed"
    for baseline in _missing(new.baselines, old.baselines):
        if any(one.pattern == baseline.pattern for one in old.baselines):
            yield f"protects {baseline.pattern} as it is now"
    if old.account != new.account:
        yield "it uses this caller's account"
    if old.agent_limits != new.agent_limits:
        yield "it takes its agent's limits as they are now"
    yield from lifted_restrictions(old, new)
    had, has = by_name(old.flags), by_name(new.flags)
    for flag in _differing_flags(old, new):
        if flag not in _RESTRICTING_FLAGS or flag not in had:
            yield f"{flag} is {'set' if flag in has else 'dropped'}"


def lifted_restrictions(old: Profile, new: Profile) -> Iterator[str]:
    """Yield, in words, each restriction of `old` that `new` lacks or may have loosened."""
    for name, stored in STORED.items():
        if stored.combine is Combine.ADD and stored.respawn is Respawn.REQUIRED:
            for item in _missing(getattr(old, name), getattr(new, name)):
                yield f"no longer {name}s {item}"
    had, has = by_name(old.flags), by_name(new.flags)
    for flag in _differing_flags(old, new):
        if flag in _RESTRICTING_FLAGS and flag in had:
            before, after = (" ".join(flags.get(flag, [])) for flags in (had, has))
            yield f"has `{after}` in place of `{before}`" if after else f"no longer has `{before}`"


def loses_cache(old: Profile, new: Profile) -> bool:
    """True if a request made with `new` can't use the prefix that `old` has cached."""
    costly = [name for name, stored in STORED.items() if stored.loses_cache]
    return (
        any(getattr(old, name) != getattr(new, name) for name in costly)
        or any(flag not in _KEEP_THE_CACHE for flag in _differing_flags(old, new))
        or tools_changed_by(old) != tools_changed_by(new)
    )


def _missing(items: Iterable[T], others: Iterable[T]) -> list[T]:
    present = set(others)
    return [item for item in items if item not in present]


def _differing_flags(old: Profile, new: Profile) -> list[str]:
    before, after = by_name(old.flags), by_name(new.flags)
    return [name for name in before | after if before.get(name) != after.get(name)]


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, float):
        return f"{value:g}"
    return "unset" if value is None else str(value)
