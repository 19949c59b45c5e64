"""Sets options on a stored profile. `set` does this to a handle's, and a fork to its source's."""

from collections.abc import Collection
from typing import Any, assert_never

from bridge.claude.config.settings_files import merge
from bridge.claude.launch.flags import by_name, without_flags
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput
from bridge.model.options import STORED, Combine, Options, flag_of
from bridge.model.profile import Profile
from bridge.profiles.permissions import without_overruled


def with_options(profile: Profile, options: Options, drop: Collection[str] = ()) -> Profile:
    """Return the profile with `options` set, and without the flags and rules that `drop` names."""
    given = [name for name in STORED if name in options]
    # A stored flag would beat the option that is passed to claude under the same name.
    replaced = {flag for name in given if (flag := STORED[name].claude_flag)}
    old = without_overruled(profile, options, drop)._replace(
        flags=without_flags(profile.flags, {*drop, *replaced}),
        claude_settings={} if "--settings" in drop else profile.claude_settings,
    )
    new = old._replace(
        **{
            name: combined(STORED[name].combine, getattr(old, name), options[name])
            for name in given
        }
    )
    check_flags_against_options(options.get("flags", []), new)
    return new


def combined(how: Combine, stored: Any, given: Any) -> Any:
    """Return the value that a stored option has once `given` is set."""
    match how:
        case Combine.REPLACE:
            return given
        case Combine.ADD:
            return tuple(dict.fromkeys([*stored, *given]))
        case Combine.BY_FLAG:
            before, after = by_name(stored), by_name(given)
            if all(before.get(name) == words for name, words in after.items()):
                return stored
            return without_flags(stored, after) + given
        case Combine.MERGE:
            return merge([stored, given])
        case _:
            assert_never(how)


def check_flags_against_options(flags: list[str], profile: Profile) -> None:
    """Refuse a flag after `--` that would silently beat one of the profile's options."""
    given = by_name(flags)
    for name, stored in STORED.items():
        if stored.claude_flag in given and getattr(profile, name):
            message = f"{stored.claude_flag} would override the worker's {flag_of(name)}"
            raise InvalidInput(ErrorCode.BAD_OPTION, message, f"leave {stored.claude_flag} out")
