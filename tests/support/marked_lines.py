"""Random edits in which every new line is unique, and a search for the lines that a user wrote."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from hypothesis import strategies as st

_TEXT = "".join(f"line {number}\n" for number in range(8))
COMMITTED = {"a": _TEXT, "b": _TEXT.upper(), "image": "\0\n", ".gitignore": "secret\ndata/\n"}
# `new` and `new/file` exclude each other. `secret` and `data/set` are ignored.
TEXT_FILES = ("a", "a", "a", "b", "draft", "draft", "new", "new/file", "secret", "data/set")
_USERS_LINE = re.compile(rb"user-\w+-\d+")
_ADDED_LINE = re.compile(rb"^\+(user-\w+-\d+)", re.MULTILINE)


class Edit(NamedTuple):
    kind: str
    name: str
    place: int

    def apply(self, folder, line):
        """Edit a file below the folder. `line` is the new line, if the edit needs one."""
        path = folder / self.name
        if self.kind == "ignore":
            with (folder / ".gitignore").open("a") as rules:
                print("draft" if self.place % 2 else "!draft", file=rules)
        elif path.is_dir() or path.parent.is_file():
            return
        elif self.kind == "delete":
            path.unlink(missing_ok=True)
        elif self.kind == "rename":
            target = folder / ("draft", "moved", "secret")[self.place % 3]
            if path.exists() and self.name != "image":
                path.replace(target)
        else:
            lines = path.read_text().splitlines() if path.exists() else []
            lines = [] if self.kind == "overwrite" else lines
            at = self.place % (len(lines) + 1)
            lines[at : at + (self.kind != "insert")] = [] if self.kind == "cut" else [line]
            if self.name == "image" and "\0" not in lines:
                lines.insert(0, "\0")
            path.parent.mkdir(exist_ok=True)
            path.write_text("".join(f"{one}\n" for one in lines))


def _edits(kinds, names):
    one = st.builds(Edit, st.sampled_from(kinds), st.sampled_from(names), st.integers(0, 11))
    return st.lists(one, min_size=1, max_size=3)


_KINDS = (*["insert"] * 6, "replace", "replace", "cut", "overwrite", "delete", "rename", "ignore")
EDITS = _edits(_KINDS, (*TEXT_FILES, "image"))
INSERTIONS = _edits(["insert"], TEXT_FILES)


def in_text(text):
    return {line.decode() for line in _USERS_LINE.findall(text.encode())}


def in_files(place, skip=(".git", ".phanes")):
    """Return the user's lines in a file or below a folder. Of a patch, only added lines count."""
    place = Path(place)
    if place.is_dir():
        names = set(os.listdir(place)).difference(skip)
        return {line for name in names for line in in_files(place / name, skip)}
    if not place.exists():
        return set()
    pattern = _ADDED_LINE if place.suffix == ".patch" else _USERS_LINE
    return {line.decode() for line in pattern.findall(place.read_bytes())}


def in_git(project):
    """Return the user's lines in the index, a stash or a reachable commit. No reflog counts."""
    stashes = project.git("stash", "list", "--format=%H").split()
    history = project.git("log", "--patch", "-m", "--text", "--format=", "--all", *stashes)
    return in_text(history + project.git("diff", "--cached", "--text"))
