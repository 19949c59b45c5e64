"""Presets: named sets of launch options, from the `[presets.NAME]` tables of the settings file."""

from collections.abc import Mapping

from bridge.callers.caller import Caller
from bridge.claude.launch.flags import without_flags
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput, did_you_mean
from bridge.model.options import (
    OPTIONS,
    STORED,
    LaunchOptions,
    Options,
    SetOptions,
    flag_of,
    options_of,
)
from bridge.model.profile import Profile
from bridge.profiles.compare import differing_options
from bridge.profiles.parse import parse_options
from bridge.profiles.set import combined
from bridge.store.config import load_presets

_KEYS = {name.rstrip("_"): name for name in OPTIONS if name != "preset"}


def with_preset(caller: Caller, given: Options) -> Options:
    """Return the given options on top of those of the preset that they name, if they name one."""
    if "preset" not in given:
        return given
    return on_top(read_preset(caller, given["preset"]), given)


def with_preset_for_set(caller: Caller, given: Options, profile: Profile) -> Options:
    """Do the same for `set`, which must refuse a preset that differs in what it can't change."""
    if "preset" not in given:
        return given
    preset = read_preset(caller, given["preset"])
    if profile.worktree:
        preset.pop("cwd", None)  # the profile has the worktree's copy of that folder
    unsettable = preset.keys() & (OPTIONS.keys() - options_of(SetOptions).keys())
    if fixed := differing_options({name: preset.pop(name) for name in unsettable}, profile):
        raise InvalidInput(
            ErrorCode.BAD_OPTION,
            f"the preset {given['preset']} differs in {', '.join(fixed)}, which `set` can't change",
            "spawn a new worker with the preset",
        )
    return on_top(preset, given)


def read_preset(caller: Caller, name: str) -> Options:
    """Return a preset's parsed options. Its paths are relative to the project's root."""
    project, presets = caller.project, load_presets(caller.project)
    source = project.shown(project.settings)
    if name not in presets:
        known = f"give one of {', '.join(presets)}, or " if presets else ""
        raise InvalidInput(
            ErrorCode.BAD_OPTION,
            f"{source} has no preset {name!r}{did_you_mean(name, presets)}",
            f"{known}add [presets.{name}] to {project.settings}",
        )
    try:
        return parse_options(
            caller._replace(cwd=project.root), _named(presets[name]), LaunchOptions
        )
    except InvalidInput as error:
        message = f"in the preset {name} of {source}, {error.message}"
        raise InvalidInput(ErrorCode.BAD_SETTING, message, f"correct {project.settings}") from None


def _named(table: Mapping[str, object]) -> dict[str, object]:
    """Give each key its option's name. As for a setting, letter case and `-` for `_` are free."""
    values: dict[str, object] = {}
    for key, value in table.items():
        plain = key.lower().replace("-", "_").rstrip("_")
        if plain not in _KEYS:
            message = f"the key {key!r} is unknown{did_you_mean(plain, _KEYS)}"
            raise InvalidInput(ErrorCode.BAD_SETTING, message, "")
        if _KEYS[plain] in values:
            raise InvalidInput(ErrorCode.BAD_SETTING, f"{flag_of(plain)} is given twice", "")
        values[_KEYS[plain]] = value
    return values


def on_top(preset: Options, given: Options) -> Options:
    """Combine as `set` does, except that nothing lifts a restriction of the preset."""
    below = dict(preset)
    if "check" in given:
        below.pop("no_check", None)
    if "flags" in below:
        replaced = {STORED[name].claude_flag or "" for name in given.keys() & STORED.keys()}
        below["flags"] = without_flags(below["flags"], replaced)
    if "allow" in below:
        overruled = below["allow"] if given.get("replaces_allow") else given.get("disallow", ())
        below["allow"] = tuple(rule for rule in below["allow"] if rule not in overruled)
    options = below | given
    for name in below.keys() & given.keys() & STORED.keys():
        options[name] = combined(STORED[name].combine, below[name], given[name])
    if "lifts" in options:
        options["lifts"] = (*below.get("lifts", ()), *given.get("lifts", ()))
    return options
