"""Tells what a worker in a subfolder loses where `claude` can't be given the project's settings."""

from collections.abc import Iterator

from bridge.claude.config.read_file import read_object
from bridge.claude.config.restrictions import restrictions_in_file
from bridge.claude.config.search_paths import Scope, hidden_config, settings_folder
from bridge.claude.launch.settings_check import Lost, rules_in
from bridge.model.codes import WarningCode
from bridge.model.endings import TurnWarning


def lost_restrictions(paths: list[str], scope: Scope) -> Iterator[Lost]:
    """Yield the restrictions of these skipped files, except rules, which the bridge repeats."""
    for path in paths:
        settings = read_object(path)
        for one in restrictions_in_file(path)[0]:
            if not (one.is_rule and one.value in rules_in(settings, one.key)):
                cause = f"claude does not apply {one} {_where(scope)}"
                yield Lost(path, cause, holds_in=settings_folder(scope))


def skip_warnings(paths: list[str], scope: Scope) -> Iterator[TurnWarning]:
    for path in paths:
        if read_object(path).keys() - {"$schema", "permissions"}:
            message = f"{path}: only its deny and ask rules apply {_where(scope)}"
            fix = f"give --cwd {settings_folder(scope)}"
            yield TurnWarning(WarningCode.SETTINGS_IGNORED, f"{message}; {fix}")


def _where(scope: Scope) -> str:
    if own := hidden_config(scope):
        return f"in a subfolder that also has {own}"
    return "in a subfolder before Claude Code 2.1.294"
