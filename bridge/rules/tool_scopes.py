"""Decides whether a call stays within an agent's `tools`, such as `Bash(git diff:*)`.

`claude` reads only the tool's name there. These rules can only narrow what it permits, so a call
that is not plainly within a scope counts as outside.
"""

import os
import re
from collections.abc import Sequence

from bridge.model.tool_calls import Call

Scopes = dict[str, list[str]]
"""The patterns of each tool that the agent has only in part."""

_SUBJECTS = {
    **dict.fromkeys(("Read", "Edit", "Write"), "file_path"),
    "Bash": "command",
    "NotebookEdit": "notebook_path",
    "Skill": "skill",
    "WebFetch": "url",
}
_LIMITED_BY_CLAUDE = ("Agent", "Task")
# One command that runs no other, and redirects only to another stream or to /dev/null.
_PLAIN_COMMAND = (
    r"""(?:'[^']*'|"(?:[^"\\`$]|\\.|\$(?![({\[]))*+"|\\.|\$\w"""
    r"""|(?:>&\d|> ?/dev/null)(?![^\s;&|])|[^'"\\`$;&|<>()#\n])++"""
)
_GLOB_PARTS = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def scopes_in(tools: Sequence[str]) -> Scopes:
    scopes: Scopes = {}
    for entry in tools:
        tool, _, patterns = entry.removesuffix(")").partition("(")
        if patterns and not {tool, f"{tool}(*)"} & set(tools) and tool not in _LIMITED_BY_CLAUDE:
            scopes.setdefault(tool, []).extend(re.split(r"(?<=\*)\s*,\s*", patterns.strip()))
    return scopes


def unlimitable(scopes: Scopes) -> list[str]:
    """Return the tools whose patterns mean nothing to these rules."""
    return [tool for tool in scopes if tool not in _SUBJECTS]


def is_within(call: Call, patterns: Sequence[str], project: str, cwd: str) -> bool:
    """True if the patterns cover the call. A relative pattern starts at `project`."""
    subject = str(call.input.get(_SUBJECTS[call.tool], ""))
    if call.tool == "Bash":
        commands = filter(None, map(str.strip, re.findall(_PLAIN_COMMAND, subject)))
        is_plain = not re.sub(_PLAIN_COMMAND, "", subject).strip(";&|\n")
        return is_plain and all(_matches_text(one, patterns) for one in commands)
    if call.tool == "WebFetch":
        host = re.match(r"https?://([\w.-]+)(?::\d+)?(?:[/?#]|$)", subject.lower())
        return host is not None and _matches_text(f"domain:{host[1]}", patterns)
    if call.tool == "Skill":
        return _matches_text(subject.removeprefix("/"), patterns)
    path = os.path.realpath(os.path.join(cwd, os.path.expanduser(subject)))
    return any(_matches_path(path, pattern, project) for pattern in patterns)


def _matches_text(text: str, patterns: Sequence[str]) -> bool:
    """`*` stands for any text. At the end, after a colon or a space, it is any further words."""
    for pattern in patterns:
        start = re.sub(r"(?<!^domain)[: ]\*$", "", pattern)
        more = "" if start == pattern else r"(\s.*)?"
        if re.fullmatch(".*".join(map(re.escape, start.split("*"))) + more, text, re.S):
            return True
    return False


def _matches_path(path: str, pattern: str, project: str) -> bool:
    """Match as `.gitignore` does, but `//` starts at the top of the disk and `~/` at home."""
    folder, rest = project, pattern.removeprefix("./").strip("/")
    if pattern.startswith("//"):
        folder = "/"
    elif pattern.startswith("~/"):
        folder, rest = os.path.expanduser("~"), rest[2:]
    elif "/" not in pattern.rstrip("/"):
        rest = f"**/{rest}"
    fixed, wild = re.split(r"(?:^|/)(?=[^/]*[*?])|$", rest, maxsplit=1)
    start = re.escape(os.path.realpath(os.path.join(folder, fixed)).rstrip("/"))
    parts = re.findall(r"\*\*/|\*\*|.", wild and f"/{wild}")
    glob = "".join(_GLOB_PARTS.get(part) or re.escape(part) for part in parts)
    return bool(re.fullmatch(f"{start}{glob}(/.*)?", path, re.S))
