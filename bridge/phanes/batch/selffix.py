"""The bounds on what a reviewer may fix by itself, and reading its diff."""

import re
from typing import NamedTuple

from bridge.phanes.batch.chains import in_batch
from bridge.phanes.batch.events import REVIEWERS, Role
from bridge.phanes.batch.state import State, chain
from bridge.rules.errors import InvalidInput, Refused

QUIET_LINES, MAX_LINES = 10, 20
TO_PRODUCER = "undo the fix, and give the verdict fix_required instead"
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
    lines: int
    """Added and removed, as `git diff --numstat` counts them."""
    paths: list[str]
    beyond_editing: str | None


def read_diff(text: str) -> Diff:
    lines = re.sub(r"\x1b\[[\d;]*m", "", text).split("\n")
    changed, paths, beyond = 0, [], None
    old_left = new_left = at = 0
    while at < len(lines):
        line, following = lines[at], [*lines[at + 1 : at + 3], "", ""]
        at += 1
        # Within a hunk, `--- x` is a removed line; but hunk sizes written by hand are often wrong.
        header_fits = (old_left <= 0 and new_left <= 0) or following[1].startswith("@@")
        if line.startswith("--- ") and following[0].startswith("+++ ") and header_fits:
            old, new = _path(line), _path(following[0])
            if "/dev/null" in (old, new):
                beyond = beyond or ("deletes a file" if new == "/dev/null" else "adds a new file")
            paths.append(new)
            at += 1
        elif hunk := re.match(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@", line):
            old_left, new_left = int(hunk[2] or 1), int(hunk[3] or 1)
            if hunk[1] == hunk[2] == "0":
                beyond = beyond or "adds a new file"
        elif paths and line.startswith(("+", "-", " ")):
            changed += line[0] != " " and (line != "-- " or old_left > 0)  # a mailed patch's end
            old_left -= line[0] != "+"
            new_left -= line[0] != "-"
        else:
            said = (what for start, what in _NOT_AN_EDIT.items() if line.startswith(start))
            beyond = beyond or next(said, None)
    return Diff(changed, paths, beyond)


def check_self_fix(state: State, role: Role, step: str, diff: Diff) -> str | None:
    """A warning if the fix is large but allowed. Raises if it is not allowed."""
    (progress,) = in_batch(state, [step])
    if role not in REVIEWERS or role not in chain(progress.step):
        message = f"only a reviewer of step {step} may fix it by itself, and {role} is none"
        raise Refused("self_fix", message, TO_PRODUCER)
    if diff.beyond_editing:
        message = f"a self-fix edits existing files only, and this one {diff.beyond_editing}"
        raise Refused("self_fix", message, TO_PRODUCER)
    if not diff.lines:
        message = "the diff changes no line, or is not a unified diff"
        raise InvalidInput("bad_diff", message, "make it with `git diff > FILE`")
    if diff.lines > MAX_LINES:
        message = f"a self-fix changes at most {MAX_LINES} lines, and this one {diff.lines}"
        raise Refused("self_fix", message, TO_PRODUCER)
    if diff.lines > QUIET_LINES:
        return f"this self-fix changes {diff.lines} lines, and trivia takes {QUIET_LINES} at most"
    return None


def _path(header: str) -> str:
    name = header[4:].partition("\t")[0].strip()
    if name.startswith('"'):  # git's quoting of unusual names, with octal escapes for their bytes
        escaped = name.strip('"').encode().decode("unicode_escape", errors="replace")
        return escaped.encode("latin-1", errors="replace").decode(errors="replace")
    return name
