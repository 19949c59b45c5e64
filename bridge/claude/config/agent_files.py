"""Reads agent files, for the fields that `claude` doesn't report, such as `effort_class`.

Only `claude` can say whether a file loads, so this parser is lenient: it accepts whatever looks
like a key and its value.
"""

import os
import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from bridge.claude.config.read_file import read_file
from bridge.util.text import text_and_encoding

_KEY_LINE = r"""["']?([A-Za-z_][\w-]*+)["']?[ \t]*+:(?:[ \t]++|$)(.*)"""
_QUOTED = r"""("(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+')\s*+(?:#.*)?"""
# Misspelling one of these keys gives a worker more tools or less effort than intended. Each correct
# spelling is listed under its lower-case letters, without `-` or `_`.
_SPELLINGS = {
    "tools": "tools",
    **dict.fromkeys(("tool", "allowedtool", "allowedtools", "allowtools"), "tools"),
    **dict.fromkeys(("disallowedtool", "disallowedtools", "disallowtools"), "disallowedTools"),
    **dict.fromkeys(("deniedtools", "denytools", "disabledtools"), "disallowedTools"),
    "permissionmode": "permissionMode",
    "maxturns": "maxTurns",
    "effortclass": "effort_class",
}


class AgentFile(NamedTuple):
    """An agent's definition, as read from its Markdown file or from `--agents`."""

    path: str
    fields: dict[str, str]
    """The frontmatter, by lower-case key. A value of several lines is joined with spaces."""
    checksum: int
    text: str = ""
    encoding: str = "utf-8"

    @property
    def name(self) -> str | None:
        return self.fields.get("name")

    @property
    def cut_short(self) -> bool:
        """True if a stray `---` inside the frontmatter hides the keys after it.

        `claude` still loads the file, but without those keys, and `tools` may be among them.
        """
        span = frontmatter_span(self.text)
        rest = self.text[slice(*span)].partition("---")[2] if span else ""
        return bool(re.search(r"\n\w", rest))

    @property
    def misspelt_keys(self) -> list[str]:
        """A message for each misspelt key, unless the correct key is in the file too."""
        span = frontmatter_span(self.text)
        written = [key for key, _ in _entries(self.text[slice(*span)])] if span else []
        # The bridge reads its own key in any letter case.
        read = {*written, *self.fields.keys() & {"effort_class"}}
        meant = {key: _SPELLINGS.get(re.sub("[_-]", "", key.lower())) for key in written}
        return [
            f"`{key}` is not read, so write `{right}`"
            for key, right in meant.items()
            if right and right not in read
        ]


class Listing(NamedTuple):
    """The agent files that were found below a folder."""

    paths: list[str]
    loops: list[str]
    """The symbolic links that point back to a folder that contains them."""


def list_agents(folder: str) -> Listing:
    """List the `.md` files below a folder. Links are followed, but no folder is entered twice."""
    paths, loops, seen = [], [], set()
    for at, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(at)
        if real in seen:
            if (os.path.realpath(os.path.dirname(at)) + os.sep).startswith(real + os.sep):
                loops.append(at)
            folders.clear()
            continue
        seen.add(real)
        folders.sort()
        paths += [os.path.join(at, name) for name in names if name.endswith(".md")]
    return Listing(sorted(paths), loops)


def read_agent(path: str) -> AgentFile:
    """Read and parse an agent file. Raises OSError if the file can't be read."""
    data = read_file(path)
    text, encoding = text_and_encoding(data, errors="replace")
    span = frontmatter_span(text)
    written = _entries(text[slice(*span)]) if span else ()
    fields = {key.lower(): _scalar(value) for key, value in written}
    return AgentFile(path, fields, zlib.crc32(data), text, encoding.removesuffix("-sig"))


def frontmatter_span(text: str) -> tuple[int, int] | None:
    """Return the start and end offsets of the frontmatter, or None if the text has none."""
    opening = re.match(r"\ufeff?\s*+(?:<!--[^>]*+>\s*+)*+---[ \t]*+\r?\n", text)
    if not opening:
        return None
    for closing in ("\n---", "---"):
        if (end := text.find(closing, opening.end() - 1)) >= 0:
            return opening.end(), end + closing.index("-")
    return None


def hook_commands(agent: AgentFile, event: str) -> list[str]:
    """Return the commands of an event's hooks that stand on one line of the frontmatter."""
    span = frontmatter_span(agent.text)
    block = rf"(?m)^( +){event}:[ \t]*\r?\n((?:\1[ -].*\n|\s*\n)*)"
    found = re.search(block, agent.text[slice(*span)]) if span else None
    if not found or re.search(r"\b(args|async\w*):", found[2]):
        return []
    written = re.findall(r"(?m)^[ -]*command:[ \t]+(\S.*?)\s*$", found[2])
    return [_scalar(one).replace('\\"', '"') for one in written]


def ran_without_agent(stderr: str) -> bool:
    """True if the stderr of `claude` says that the requested agent was not found."""
    said = r"--agent '.{0,500}' not found|agent '.{0,500}', which is no longer available"
    return bool(stderr and re.search(said, stderr))


def _entries(frontmatter: str) -> Iterator[tuple[str, str]]:
    """Yield each top-level key with its raw value, including any continuation lines."""
    key, parts = "", list[str]()
    indent = frontmatter[: len(frontmatter) - len(frontmatter.lstrip(" "))]
    for line in frontmatter.splitlines():
        if match := re.fullmatch(_KEY_LINE, line.removeprefix(indent)):
            if key:
                yield key, " ".join(parts).strip()
            key, parts = match[1], [match[2].strip()]
        elif not line.lstrip().startswith("#"):
            parts.append(line.strip().partition(" #")[0])
    if key:
        yield key, " ".join(parts).strip()


def _scalar(written: str) -> str:
    """Strip the quotes, block marker and trailing comment from a YAML value."""
    if quoted := re.fullmatch(_QUOTED, written):
        return quoted[1][1:-1]
    if written.startswith("#"):  # a comment above a list
        return written
    return re.sub(r"^[|>][+-]?|\s#.*", "", written).strip()
