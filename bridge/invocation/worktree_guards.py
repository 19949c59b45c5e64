"""Builds the settings that keep a worktree's worker apart from the main checkout."""

import glob
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from bridge.claude.config.settings_files import scope_of, suspected_hook_switch
from bridge.claude.launch.hook_protocol import guarding_settings
from bridge.claude.transcript.entries import field
from bridge.git.locate import find_root
from bridge.model.profile import Profile
from bridge.rules.main_checkout import MainCheckout
from bridge.store.project import Project
from bridge.store.rows import Handle
from bridge.system.python_command import python_command
from bridge.tracking.repositories import worktree_path
from bridge.tracking.subagent_worktrees import subagents_folder
from bridge.util.paths import as_glob

_WRITING_TOOLS = "Edit|Write|MultiEdit|NotebookEdit"
_RUN_HOOK = "from bridge.hooks.file_tools import main; main()"
# After git's own options, the word counts only with what may follow it, and not in any message.
_AFTER_STASH = ("", " -*", " push*", " save*", " pop*", " apply*", " drop*", " clear*", " branch *")
_STASH_RULES = ("Bash(git stash:*)", *(f"Bash(git -* stash{rest})" for rest in _AFTER_STASH))


def worktree_guards(project: Project, handle: Handle, env: Mapping[str, str]) -> dict[str, Any]:
    """Return the settings. A handle with no worktree gets none."""
    if (checkout := main_checkout_of(project, handle, env)) is None:
        return {}
    may_stash = any(rule.startswith("Bash(git stash") for rule in handle.profile.allow)
    denied = [] if may_stash else list(_STASH_RULES)  # all worktrees share one stash
    # A rule can't deny a folder but for the worktree inside it, so a hook does that.
    command = shlex.join([*python_command(_RUN_HOOK, isolated=True), json.dumps(checkout)])
    if suspected_hook_switch(handle.profile, env):
        paths = map(as_glob, _entries_to_deny(checkout, checkout.top))
        denied += [f"Edit(/{path}{below})" for path in paths for below in ("", "/**")]
    return {
        "permissions": {"deny": denied},
        **guarding_settings([_WRITING_TOOLS], command),
        "claudeMdExcludes": list(_loaded_twice(checkout)),
    }


def main_checkout_of(
    project: Project, handle: Handle, env: Mapping[str, str]
) -> MainCheckout | None:
    if not handle.worktree:
        return None
    top = find_root(project.root) or project.root
    for_subagents = f"{glob.escape(subagents_folder(project))}/agent-*"
    granted = [for_subagents, *_granted(handle.profile, top, env)]
    return MainCheckout(top, worktree_path(project, handle.worktree), granted)


def _granted(profile: Profile, top: str, env: Mapping[str, str]) -> Iterator[str]:
    """Yield a pattern for each path that the caller gave the worker, and for claude's own files."""
    scope, home = scope_of(profile, env), env.get("HOME") or os.path.expanduser("~")
    added = field(profile.claude_settings, list, "permissions", "additionalDirectories")
    for folder in (scope.home, *scope.values("--add-dir"), *map(str, added)):
        yield glob.escape(os.path.realpath(os.path.join(profile.cwd, os.path.expanduser(folder))))
    for rule in profile.allow:
        if match := re.fullmatch(rf"(?:{_WRITING_TOOLS})\((//|~/)(.*)\)", rule, re.S):
            pattern = f"{as_glob(home) if match[1] == '~/' else ''}/{match[2]}"
            wild = re.search(r"/[^/]*(?<!\\)[*?\[]", pattern)
            fixed, rest = (
                (pattern[: wild.start()], pattern[wild.start() :]) if wild else (pattern, "")
            )
            real = os.path.realpath(re.sub(r"\\(.)", r"\1", fixed) or "/")
            if Path(real).is_relative_to(top):  # a wider rule doesn't mean the checkout
                yield glob.escape(real) + rest.replace("**/", "*")


def _entries_to_deny(checkout: MainCheckout, folder: str) -> Iterator[str]:
    """Yield the present entries of the checkout that hold nothing which the worker may write."""
    open_paths = (f"{glob.escape(checkout.worktree)}/", *checkout.granted)
    with suppress(OSError):
        for path in sorted(map(str, Path(folder).iterdir())):
            if not checkout.forbids(path):
                continue
            if any(one.startswith(f"{glob.escape(path)}/") for one in open_paths):
                yield from _entries_to_deny(checkout, path)
            else:
                yield path


def _loaded_twice(checkout: MainCheckout) -> Iterator[str]:
    """Yield the memory files above the worktree that claude would load beside their copies."""
    for folder in Path(checkout.worktree).parents:
        if folder.is_relative_to(checkout.top):
            original = folder / "CLAUDE.local.md"
            if Path(checkout.worktree, original.relative_to(checkout.top)).exists():
                yield re.sub(r"([(){}!+@|])", r"\\\1", as_glob(str(original)))
