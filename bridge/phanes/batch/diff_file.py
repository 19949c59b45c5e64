"""Reading a unified diff."""

import re
from typing import NamedTuple

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_HUNK = re.compile(r"@@ -(?P<at>\d{1,9})(?:,(?P<old>\d{1,9}))? \+\d+(?:,(?P<new>\d{1,9}))? @@")
_NOT_AN_EDIT = {
    "new file mode": "adds a new file",
    "copy to": "adds a new file",
    "Only in ": "adds a new file",
    "rename to": "renames a file",
    "deleted file mode": "deletes a file",
    "Binary files": "changes a binary file",
    "GIT binary patch": "changes a binary file",
}


class Diff(NamedTuple):
    files: dict[str, int]
    """The lines added and removed in each, as `git diff --numstat` counts them."""
    beyond_editing: str | None

    @property
    def lines(self) -> int:
        return sum(self.files.values())


def read_diff(text: str) -> Diff:
    lines = _COLOUR.sub("", text).split("\n")
    files: dict[str, int] = {}
    beyond: list[str] = []
    path = None
    old_left = new_left = at = 0
    while at < len(lines):
        line, second, third = [*lines[at : at + 3], "", ""][:3]
        at += 1
        # Within a hunk, `--- x` is a removed line; but hunk sizes written by hand are often wrong.
        header_fits = (old_left <= 0 and new_left <= 0) or third.startswith("@@")
        if line.startswith("--- ") and second.startswith("+++ ") and header_fits:
            path = _path(second)
            files.setdefault(path, 0)
            if path == "/dev/null":
                beyond.append("deletes a file")
            elif _path(line) == "/dev/null":
                beyond.append("adds a new file")
            at += 1
        elif hunk := _HUNK.match(line):
            old_left, new_left = int(hunk["old"] or 1), int(hunk["new"] or 1)
            if hunk["at"] == hunk["old"] == "0":
                beyond.append("adds a new file")
        elif path is not None and line.startswith(("+", "-", " ")):
            ends_a_mailed_patch = line == "-- " and old_left <= 0
            if line[0] != " " and not ends_a_mailed_patch:
                files[path] += 1
            if line[0] != "+":
                old_left -= 1
            if line[0] != "-":
                new_left -= 1
        else:
            beyond += [what for start, what in _NOT_AN_EDIT.items() if line.startswith(start)]
    return Diff(files, beyond[0] if beyond else None)


def _path(header: str) -> str:
    name = header[4:].partition("\t")[0].strip()
    if name.startswith('"'):  # git's quoting of unusual names, with octal escapes for their bytes
        escaped = name.strip('"').encode().decode("unicode_escape", errors="replace")
        return escaped.encode("latin-1", errors="replace").decode(errors="replace")
    return name
