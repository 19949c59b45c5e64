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
_LOADING_FLAGS = (
    *("--add-dir", "--agents", "--plugin-dir", "--plugin-url", "--setting-sources"),
    *("--bare", "--managed-settings", "--restricted", "--safe-mode"),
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
    paths = []
    if scope.uses("user"):
        paths.append(os.path.join(scope.home, "settings.json"))
    if scope.uses("project"):
        paths.append(os.path.join(scope.cwd, ".claude", "settings.json"))
    if scope.uses("local"):
        folders = [scope.cwd, *_checkouts(scope.cwd)]
        paths += [os.path.join(folder, ".claude", "settings.local.json") for folder in folders]
    return list(filter(os.path.exists, dict.fromkeys(paths)))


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
