"""Reads the settings. `PHANES_BRIDGE_<NAME>` beats `.phanes/bridge.toml`, which beats a default."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from bridge.model import parsing
from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput, did_you_mean
from bridge.model.options import STORED, flag_of
from bridge.model.settings import PARSERS, PREFIX, Settings
from bridge.store.files import read_toml
from bridge.store.project import PROJECT_VARIABLE, Project
from bridge.util.bounded_read import KIB

MARKER_VARIABLE = PREFIX + "INVOCATION"
"""The variable that names an invocation in the environment of all its descendants."""

_PRESETS = "presets"
_FILE_KEYS = [*PARSERS, _PRESETS]
_MAX_BYTES = 64 * KIB
_KNOWN = [*PARSERS, *(v.removeprefix(PREFIX).lower() for v in (PROJECT_VARIABLE, MARKER_VARIABLE))]
_INSTEAD = {
    name.rstrip("_"): f"give {flag_of(name)}"
    for name in ("effort", "wait_for", "preset", *STORED)
    if name not in PARSERS
} | {"config_dir": "set CLAUDE_CONFIG_DIR", "claude_settings": "give --settings after `--`"}
"""What to do in place of setting a variable that looks like a setting but is none."""


def load_settings(project: Project, env: Mapping[str, str]) -> Settings:
    values, sources = {}, {}
    for name, value, source in (*_from_file(project), *_from_environment(env)):
        what = source if source.startswith(PREFIX) else f"{name} in {source}"
        values[name] = parsing.checked(what, value, PARSERS[name], ErrorCode.BAD_SETTING)
        sources[name] = source
    return Settings(**values, sources=sources)


def load_presets(project: Project) -> dict[str, dict[str, object]]:
    """Return each preset's table by its name, with its keys and values unchecked."""
    return next((value for name, value in _entries(project) if name == _PRESETS), {})


def _from_file(project: Project) -> Iterator[tuple[str, object, str]]:
    for name, value in _entries(project):
        if name != _PRESETS:
            yield name, value, project.shown(project.settings)


def _entries(project: Project) -> Iterator[tuple[str, Any]]:
    if not os.path.lexists(project.settings):
        return

    def refuse(cause: str) -> InvalidInput:
        return InvalidInput(ErrorCode.BAD_SETTING, cause, f"correct {project.settings}")

    source = project.shown(project.settings)
    table = read_toml(project.settings, "the settings file", ErrorCode.BAD_SETTING, _MAX_BYTES)
    seen = set()
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in _FILE_KEYS:
            raise refuse(f"{source} has the unknown key {key!r}{did_you_mean(name, _FILE_KEYS)}")
        if name == _PRESETS and not _is_table_of_tables(value):
            raise refuse(f"{source} must give each preset a table of its own: [presets.NAME]")
        if name in seen:
            raise refuse(f"{source} sets {name} twice")
        seen.add(name)
        if name == "claude" and isinstance(value, str) and os.sep in value:
            value = os.path.join(project.root, os.path.expanduser(value))
        yield name, value


def _is_table_of_tables(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(one, dict) for one in value.values())


def _from_environment(env: Mapping[str, str]) -> Iterator[tuple[str, object, str]]:
    for variable, value in env.items():
        if not variable.startswith(PREFIX) or not value:
            continue
        name = variable.removeprefix(PREFIX).lower()
        if name in PARSERS:
            yield name, value, variable
        elif name in _INSTEAD:
            message = f"{variable} is no setting, and would be ignored"
            raise InvalidInput(ErrorCode.BAD_SETTING, message, f"unset it, and {_INSTEAD[name]}")
        # Users' own scripts may use the prefix, so only a near miss counts as a typo.
        elif name not in _KNOWN and (guess := did_you_mean(name, PARSERS, closeness=0.8)):
            raise InvalidInput(
                ErrorCode.BAD_SETTING,
                f"{variable} is no setting{guess}",
                f"correct or unset {variable}",
            )
