"""Reading agent files, for the fields that `claude` doesn't report, such as `effort_class`.

Whether a file loads is for `claude` to say, so this takes whatever looks like a key and its value.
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
# The keys whose loss would widen or weaken a worker, by their letters alone.
_SPELLINGS = {
    "tools": "tools",
    "allowedtools": "tools",
    "disallowedtools": "disallowedTools",
    "permissionmode": "permissionMode",
    "effortclass": "effort_class",
}


class AgentFile(NamedTuple):
    path: str
    fields: dict[str, str]
    """By lower-case key. A value that runs over several lines is joined with spaces."""
    checksum: int
    text: str = ""
    encoding: str = "utf-8"

    @property
    def name(self) -> str | None:
        return self.fields.get("name")

    @property
    def cut_short(self) -> bool:
        """`claude` loads such a file, but reads no key past the first `---`: `tools`, perhaps."""
        span = frontmatter_span(self.text)
        rest = self.text[slice(*span)].partition("---")[2] if span else ""
        return bool(re.search(r"\n\w", rest))

    @property
    def misspelt_keys(self) -> list[str]:
        """A remark on each key that nobody reads, where the one that it resembles is absent."""
        span = frontmatter_span(self.text)
        written = [key for key, _ in _entries(self.text[slice(*span)])] if span else []
        read = {*written, *self.fields.keys() & {"effort_class"}}  # ours is read in any case
        meant = {key: _SPELLINGS.get(re.sub("[_-]", "", key.lower())) for key in written}
        return [
            f"`{key}` is not read, so write `{right}`"
            for key, right in meant.items()
            if right and right not in read
        ]


class Listing(NamedTuple):
    paths: list[str]
    loops: list[str]
    """The links that lead back to a folder that holds them."""


def list_agents(folder: str) -> Listing:
    """The `.md` files below a folder. Links are followed, but no folder is entered twice."""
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
    """Raises OSError."""
    data = read_file(path)
    text, encoding = text_and_encoding(data, errors="replace")
    span = frontmatter_span(text)
    written = _entries(text[slice(*span)]) if span else ()
    fields = {key.lower(): _scalar(value) for key, value in written}
    return AgentFile(path, fields, zlib.crc32(data), text, encoding.removesuffix("-sig"))


def frontmatter_span(text: str) -> tuple[int, int] | None:
    """Where the lines between the opening `---` and the closing dashes begin and end."""
    opening = re.match(r"\ufeff?\s*+(?:<!--[^>]*+>\s*+)*+---[ \t]*+\r?\n", text)
    if not opening:
        return None
    for closing in ("\n---", "---"):
        if (end := text.find(closing, opening.end() - 1)) >= 0:
            return opening.end(), end + closing.index("-")
    return None


def ran_without_agent(stderr: str) -> bool:
    """Whether `claude` says that it did not find the agent."""
    said = r"--agent '.{0,500}' not found|agent '.{0,500}', which is no longer available"
    return bool(stderr and re.search(said, stderr))


def _entries(frontmatter: str) -> Iterator[tuple[str, str]]:
    """Each top-level key with its value as written, continuation lines joined on."""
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
    if quoted := re.fullmatch(_QUOTED, written):
        return quoted[1][1:-1]
    if written.startswith("#"):  # a comment above a list
        return written
    return re.sub(r"^[|>][+-]?|\s#.*", "", written).strip()
