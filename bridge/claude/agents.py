"""Agent files: finding one by name, reading its frontmatter, and knowing which forms don't load.

The fields are read without a YAML library: Claude Code loads files that are not YAML, such as a
description with an unquoted colon.
"""

import codecs
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from bridge.rules.profile import Profile
from bridge.rules.text import encoding_of

_KEY_LINE = r"""["']?([A-Za-z_][\w-]*)["']?[ \t]*:(?:[ \t]+|$)(.*)"""
_CRLF_COLON = r"""(?m)^[\w-]+:[ \t]+(?!["'|>\[{\s])(?:(?! #).)*: .*\r$"""
_QUOTED = r"""("(?:[^"\\]|\\.)*"|'(?:[^']|'')*')\s*(?:#.*)?"""


class Flaw(StrEnum):
    """A form for which Claude Code, or one of its versions, skips the file."""

    WIDE = "wide_encoding"
    BOM = "bom"
    CRLF_COLON = "crlf_and_colon"
    OPEN_FRONTMATTER = "open_frontmatter"
    LATE_FRONTMATTER = "late_frontmatter"
    NO_NAME = "no_name"
    NO_DESCRIPTION = "no_description"


class AgentFile(NamedTuple):
    path: str
    fields: dict[str, str]
    """By lower-case key. A value that runs over several lines is joined with spaces."""
    flaws: list[Flaw]
    frontmatter: str
    checksum: int

    @property
    def name(self) -> str | None:
        return self.fields.get("name")

    def syntax_fault(self) -> str | None:
        """Apart from `flaws`, since no turn should pay for the import of a YAML parser."""
        from bridge.claude.frontmatter import syntax_fault

        return syntax_fault(self.frontmatter)


def agent_paths(folder: str) -> list[str]:
    walk = os.walk(folder, followlinks=True)
    return sorted(os.path.join(at, n) for at, _, names in walk for n in names if n.endswith(".md"))


def find_agent(name: str, folders: Iterable[str]) -> AgentFile | None:
    """The first file that gives `name` in its frontmatter, whatever the file is called."""
    for folder in folders:
        for path in agent_paths(folder):
            with suppress(OSError):
                if (agent := read_agent(path)).name == name:
                    return agent
    return None


def read_agent(path: str) -> AgentFile:
    with open(path, "rb") as file:
        data = file.read()
    text = data.decode(encoding_of(data), errors="replace").lstrip("\ufeff")
    span = frontmatter_span(text)
    frontmatter = text[slice(*span)] if span else ""
    written = dict(_entries(frontmatter))
    found = {
        Flaw.WIDE: encoding_of(data) != "utf-8",
        Flaw.BOM: data.startswith(codecs.BOM_UTF8),
        Flaw.CRLF_COLON: re.search(_CRLF_COLON, frontmatter),
        Flaw.OPEN_FRONTMATTER: not span and text.startswith("---"),
        Flaw.LATE_FRONTMATTER: span and not text.startswith("---"),
        Flaw.NO_NAME: span and not written.get("name"),
        Flaw.NO_DESCRIPTION: span and written.get("description", "")[:1] in ("", "#"),
    }
    fields = {key.lower(): _scalar(value) for key, value in written.items()}
    flaws = [flaw for flaw in found if found[flaw]]
    return AgentFile(path, fields, flaws, frontmatter, zlib.crc32(data))


def frontmatter_span(text: str) -> tuple[int, int] | None:
    """Where the lines between the two `---` begin and end."""
    match = re.match(
        r"\ufeff?\s*(?:<!--[^>]*>\s*)*---[ \t]*\r?\n(.*?)^---[ \t]*\r?$", text, re.S | re.M
    )
    return match.span(1) if match else None


def agent_now(profile: Profile) -> AgentFile | str:
    """The file found at spawn as it is now, or why a resume would run without it.

    Such a resume doesn't fail: it gets every tool.
    """
    assert profile.agent_file
    try:
        agent = read_agent(profile.agent_file)
    except OSError as error:
        return f"can't be read: {error.strerror}"
    if agent.name != profile.agent:
        return f"no longer defines {profile.agent}"
    if new := [flaw for flaw in agent.flaws if flaw not in profile.agent_flaws]:
        return f"was saved in a form that claude may skip ({', '.join(new)})"
    if agent.checksum != profile.agent_checksum and (fault := agent.syntax_fault()):
        return f"was saved in a form that claude may skip: {fault}"
    return agent


def ran_without_agent(stderr: str) -> bool:
    """Whether `claude` says that it did not find the agent."""
    said = r"--agent '.*' not found|agent '.*', which is no longer available"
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
    return re.sub(r"^[|>][+-]?\s*|\s+#.*", "", written)
