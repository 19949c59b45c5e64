"""Adds the deny and ask rules that were meant by rules which `claude` loads and never applies.

It matches a path only in an `Edit` or a `Read` rule, and only in the syntax of `.gitignore`. It
takes `/etc/passwd` for a path in the project, and in a subfolder it starts each path there. It
takes a stray space, a pair of quotes, a list and a variable literally.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from bridge.claude.config.read_file import read_object
from bridge.claude.config.search_paths import WORKTREES, managed_paths, settings_paths
from bridge.claude.config.settings_files import merge, scope_of
from bridge.claude.transcript.entries import field
from bridge.model.profile import Profile
from bridge.util.paths import as_glob

_MATCHED_AS = {
    **dict.fromkeys(("Edit", "MultiEdit", "NotebookEdit", "Write"), "Edit"),
    **dict.fromkeys(("Read", "Glob", "Grep"), "Read"),
}
_RULE = re.compile(r"([\w*-]+)(?:\((.+)\))?", re.S)


def with_meant_rules(profile: Profile, env: Mapping[str, str]) -> Profile:
    """Return the profile with those rules."""
    scope = scope_of(profile, env)
    own = {"permissions": {"deny": list(profile.disallow)}}
    # Each layer, with the folder at which its `/path` starts.
    layers = [(own, profile.cwd), (profile.claude_settings, profile.cwd)]
    above = []
    for path in settings_paths(scope) + managed_paths(scope):
        if os.path.dirname(path) == scope.home:
            layers.append((read_object(path), scope.home))
        elif root := root_above(path, profile.cwd):
            above.append((read_object(path), root))
        else:
            layers.append((read_object(path), profile.cwd))

    def meant(kind: str) -> list[str]:
        found = [
            one
            for layer, anchor in layers
            for rule in _rules(layer, kind)
            for one in _also_meant(rule, anchor, profile.cwd)
        ]
        return found + [
            _from_root(one, root)
            for layer, root in above
            for rule in _rules(layer, kind)
            for one in (rule, *_also_meant(rule, root, root))
        ]

    asks = {"permissions": {"ask": rules}} if (rules := meant("ask")) else {}
    return profile._replace(
        disallow=tuple(dict.fromkeys([*profile.disallow, *meant("deny")])),
        claude_settings=merge([profile.claude_settings, asks]),
    )


def root_above(path: str, cwd: str) -> str | None:
    """Return the folder that has this file in its `.claude`, if the worker is in a subfolder."""
    root, is_a_projects, _ = path.rpartition("/.claude/")
    is_above = cwd.startswith(root + os.sep) and WORKTREES not in cwd.removeprefix(root)
    return root if is_a_projects and is_above else None


def _rules(settings: Mapping[str, Any], kind: str) -> Iterator[str]:
    """Yield the well-formed rules, but none that makes an exception with `!`."""
    for rule in field(settings, list, "permissions", kind):
        if isinstance(rule, str) and _RULE.fullmatch(rule) and "(!" not in rule:
            yield rule


def _file_rule(rule: str) -> tuple[str, str] | None:
    """Return the tool and the path of a rule for some files."""
    tool, _, path = rule.removesuffix(")").partition("(")
    return (tool, path) if tool in _MATCHED_AS and path not in ("", "*") else None


def _also_meant(rule: str, anchor: str, cwd: str) -> Iterator[str]:
    if rule.startswith("Bash("):
        commands = (re.sub(r": *\*+$", ":*", one) for one in _listed(rule[5:-1]))
        yield from (meant for one in commands if (meant := f"Bash({one})") != rule)
    if not (parts := _file_rule(rule)):
        return
    tool, written = parts
    matched_as = _MATCHED_AS[tool]
    for listed in (one for text in _alternatives(written) for one in _listed(text)):
        path = _without_variable(re.sub(r":\*$", "*", listed))
        differs = (matched_as, path) != parts
        if re.match("/[^/]", path):
            if _is_absolute(path, anchor):
                yield f"{matched_as}(/{path})"
            path = f"/{as_glob(anchor.rstrip('/'))}{path}"
        elif path.startswith("../"):
            path, differs = "/" + os.path.normpath(os.path.join(as_glob(cwd), path)), True
        if differs:
            yield f"{matched_as}({path})"


def _alternatives(path: str) -> list[str]:
    """Expand the first braces of a pattern such as `*.{env,key}`."""
    braces = re.search(r"\{([^{}/,]*,[^{}/]*)\}", path)
    if not braces:
        return [path]
    before, after = path[: braces.start()], path[braces.end() :]
    return [before + one.strip() + after for one in braces[1].split(",")]


def _listed(text: str) -> list[str]:
    """Return the patterns of a list such as `"src/**", a.py`, without their spaces and quotes.

    A comma may be part of a folder's name, so it counts only after a `*` or a file's extension.
    """
    items = re.sub(r"""((?:\*|\.\w+)["']?), +""", "\\1\0", text).split("\0")
    bare = (re.sub(r"""^(["'])([^"']*)\1$""", r"\2", item.strip()) for item in items)
    return list(filter(None, bare))


def _without_variable(path: str) -> str:
    path = re.sub(r"^\$\{?HOME\}?/", "~/", path)
    return re.sub(r"^\$\{?(?:PWD|CLAUDE_PROJECT_DIR)\}?/", "./", path)


def _is_absolute(path: str, anchor: str) -> bool:
    """True if the start of the path exists at the top of the disk, and not below `anchor`."""
    start = re.match(r"(?:/[^/*?\[\\\0]+(?=/|$)){1,2}", path)
    if not start or os.path.exists(anchor + start[0]):
        return False
    # In a project below /tmp, `/tmp/**` more likely names a folder that is yet to be made.
    holds_project = start[0].count("/") == 1 and PurePath(anchor).is_relative_to(start[0])
    return os.path.exists(start[0]) and not holds_project


def _from_root(rule: str, root: str) -> str:
    """Return a rule of the project's settings in a form that holds in any folder."""
    parts = _file_rule(rule)
    if not parts or parts[1].startswith(("//", "~")):
        return rule
    tool, path = parts
    below = path.removeprefix(".") if path.startswith(("/", "./")) else f"/**/{path}"
    return f"{tool}(/{as_glob(root.rstrip('/'))}{below})"
