"""Lists the places where `claude` looks for settings and agents.

These are only candidates. `claude` alone can say which of them it loads.
"""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bridge.claude.config.read_file import read_file

MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
ROOT_FLAG = "--project-config-root"
"""Makes `claude` read a project's settings, agents and skills from another folder than its own."""
WORKTREES = os.path.join(".phanes", "worktrees")
_SETTINGS = os.path.join(".claude", "settings.json")
_LOCAL_SETTINGS = os.path.join(".claude", "settings.local.json")
_HIDDEN_BY_ROOT_FLAG = (
    *(f".claude/{name}" for name in ("agents", "commands", "output-styles", "skills", "workflows")),
    *(_LOCAL_SETTINGS, ".mcp.json"),
)
_LOADING_FLAGS = (
    *("--add-dir", "--agents", "--plugin-dir", "--plugin-url", "--setting-sources"),
    *("--bare", "--managed-settings", "--restricted", "--safe-mode", ROOT_FLAG),
)


class Scope(NamedTuple):
    """The folders and flags that decide which files a `claude` process looks at."""

    cwd: str
    home: str
    """Claude Code's own folder, usually `~/.claude`."""
    flags: Sequence[str] = ()

    def values(self, flag: str) -> list[str]:
        return [value for name, *values in self._loading() if name == flag for value in values]

    def has(self, flag: str) -> bool:
        return any(name == flag for name, *_ in self._loading())

    def loading_flags(self) -> list[str]:
        """Return the flags that change what `claude` loads, with their values."""
        return [word for group in self._loading() for word in group]

    def uses(self, source: str) -> bool:
        """True if `--setting-sources` enables the source: `user`, `project` or `local`."""
        chosen = self.values("--setting-sources")
        return not chosen or source in map(str.strip, chosen[-1].split(","))

    def _loading(self) -> list[list[str]]:
        groups: list[list[str]] = []
        for word in self.flags:
            if word.startswith("-") or not groups:
                groups.append(word.split("=", 1))
            else:
                groups[-1].append(word)
        return [group for group in groups if group[0] in _LOADING_FLAGS]


def user_folder(env: Mapping[str, str]) -> str:
    return os.path.join(env.get("HOME") or os.path.expanduser("~"), ".claude")


def state_path(config_dir: str | None, env: Mapping[str, str]) -> str:
    """Return the path of `.claude.json`, which names the login and the trusted folders."""
    return os.path.join(config_dir or os.path.dirname(user_folder(env)), ".claude.json")


def settings_paths(scope: Scope) -> list[str]:
    """Return the user, project and local settings files that exist, lowest precedence first."""
    paths, project = [], settings_folder(scope)
    if scope.uses("user"):
        paths.append(os.path.join(scope.home, "settings.json"))
    if scope.uses("project"):
        paths.append(os.path.join(project, _SETTINGS))
    if scope.uses("local"):
        folders = [scope.cwd, project, *_checkouts(scope.cwd)]
        paths += [os.path.join(folder, _LOCAL_SETTINGS) for folder in folders]
    return list(filter(os.path.exists, dict.fromkeys(paths)))


def settings_folder(scope: Scope) -> str:
    """Return the nearest folder of the project that has settings, or else the worker's own."""
    if given := scope.values(ROOT_FLAG):
        return given[-1]
    folders = _up_to_project(scope.cwd)
    if len(folders) > 1 and scope.uses("project"):
        for name in (_SETTINGS, _LOCAL_SETTINGS):
            for folder in folders:
                path = os.path.join(folder, name)
                if os.path.exists(path) and os.path.dirname(path) != scope.home:
                    return folder
    return scope.cwd


def root_flags(scope: Scope) -> list[str]:
    """Return the flags that give a worker in a subfolder the project's settings, if any can."""
    folder = settings_folder(scope)
    if folder == scope.cwd or scope.has(ROOT_FLAG) or hidden_config(scope):
        return []
    return [ROOT_FLAG, folder]


def hidden_config(scope: Scope) -> str | None:
    """Return a path of the worker's configuration that `ROOT_FLAG` would hide, or None."""
    folders, project = _up_to_project(scope.cwd), settings_folder(scope)
    below = folders[: folders.index(project)]
    paths = [os.path.join(folder, name) for folder in below for name in _HIDDEN_BY_ROOT_FLAG]
    tops = [top for top in _checkouts(scope.cwd)[:1] if top != project]
    paths += [os.path.join(top, _LOCAL_SETTINGS) for top in tops]
    return next(filter(os.path.exists, paths), None)


def skipped_settings(scope: Scope) -> list[str]:
    """Return the project's settings files that `claude` skips unless it gets `root_flags`."""
    folder = settings_folder(scope)
    if folder == scope.cwd or scope.has(ROOT_FLAG):
        return []
    names = [_SETTINGS] if folder in _checkouts(scope.cwd) else [_SETTINGS, _LOCAL_SETTINGS]
    paths = [os.path.join(folder, name) for name in names]
    return [path for path in settings_paths(scope) if path in paths]


def managed_paths(scope: Scope) -> list[str]:
    """Return the managed settings files that exist, including the cached copy from a server."""
    paths = [os.path.join(scope.home, "remote-settings.json")]
    for folder in MANAGED_FOLDERS:
        paths.append(os.path.join(folder, "managed-settings.json"))
        parts = os.path.join(folder, "managed-settings.d")
        with suppress(OSError):
            names = sorted(name for name in os.listdir(parts) if name.endswith(".json"))
            paths += [os.path.join(parts, name) for name in names]
    return list(filter(os.path.exists, paths))


def agent_folders(scope: Scope) -> list[str]:
    """Return the folders that may hold agent files, highest precedence first, without plugins."""
    bases = list(MANAGED_FOLDERS)
    if scope.uses("project"):
        checkouts = _checkouts(scope.cwd)
        for folder in [scope.cwd, *map(str, Path(scope.cwd).parents)]:
            bases.append(folder)
            if folder in checkouts:
                break
        bases += checkouts
        bases += [os.path.join(scope.cwd, added) for added in scope.values("--add-dir")]
    own = os.path.join(scope.home, "agents")
    folders = [os.path.join(base, ".claude", "agents") for base in dict.fromkeys(bases)]
    folders = [folder for folder in folders if folder != own]
    return [*folders, own] if scope.uses("user") else folders


def _up_to_project(cwd: str) -> list[str]:
    """Return a folder and those above it, up to the top of its project, worktree or checkout."""
    folders = [cwd]
    while not os.path.isdir(os.path.join(folders[-1], ".phanes")):
        parent = os.path.dirname(folders[-1])
        if parent.endswith(os.sep + WORKTREES):
            break
        if parent == folders[-1]:
            return folders[: folders.index([*_checkouts(cwd), cwd][0]) + 1]
        folders.append(parent)
    return folders


def _checkouts(cwd: str) -> list[str]:
    """The root of the git checkout, and for a worktree that of the main checkout too."""
    for root in [cwd, *map(str, Path(cwd).parents)]:
        marker = os.path.join(root, ".git")
        if os.path.exists(marker):
            with suppress(OSError, ValueError):
                private = os.path.join(root, _line_in(marker).removeprefix("gitdir: "))
                common = os.path.join(private, _line_in(os.path.join(private, "commondir")))
                return [root, os.path.dirname(os.path.realpath(common))]
            return [root]
    return []


def _line_in(path: str) -> str:
    return os.fsdecode(read_file(path)).strip()
