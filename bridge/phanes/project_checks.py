"""What only a Phanes project must keep to: its hot files' budget, and its templates' stamps."""

import os
import re
from collections.abc import Iterator

from bridge.model.codes import ErrorCode
from bridge.model.errors import InvalidInput
from bridge.model.findings import Finding, Level
from bridge.phanes.config import read_config
from bridge.store.files import read_project_file
from bridge.store.project import Project

SOFT_CHARS, HARD_CHARS, CROPPED_CHARS = 35_000, 40_000, 20_000
_HOT_FILES = ("CLAUDE.md", "CLAUDE.local.md")
_TEMPLATES = ("agent-definition", "report")
_STOP_ENTRY = r"(?ms)^## ?🛑.*?(?=^##? |\Z)"
_PIN_MARKER = r"<!--\s*+(/?)(PINNED DIRECTIVES|pinned:[^\s<>]+?(?=\s|-->))"


def check(project: Project) -> Iterator[Finding]:
    config = read_config(project)
    if not config:
        return
    for name in _HOT_FILES:
        if os.path.isfile(path := os.path.join(project.root, name)):
            try:
                yield _hot_file(name, read_project_file(path, "the hot file", ErrorCode.BAD_FILE))
            except InvalidInput as error:
                yield Finding(Level.FAULT, "phanes", error.message, error.hint, name)
    if not config.version:
        fix, shown = "add the version of Phanes that set this project up", ".phanes/config.json"
        yield Finding(Level.FAULT, "phanes", "it has no phanesVersion", fix, shown)
        return
    for name in _TEMPLATES:
        yield _template(project, name, config.version)


def protected_chars(text: str) -> int:
    """The size of what a crop must leave: `## 🛑` entries and pinned blocks, counted once."""
    # A comment in a code block is no heading.
    plain = re.sub(r"(?ms)^```.*?^```", lambda block: block[0].replace("\n#", "\n "), text)
    spans = sorted([*(entry.span() for entry in re.finditer(_STOP_ENTRY, plain)), *_pinned(plain)])
    total = reached = 0
    for start, end in spans:
        if end > reached:
            total += end - max(start, reached)
            reached = end
    return total


def _pinned(text: str) -> Iterator[tuple[int, int]]:
    """Each `pinned:NAME` block, and the PINNED DIRECTIVES block around them."""
    opened: dict[str, int] = {}
    for marker in re.finditer(_PIN_MARKER, text):
        closes, name = marker.groups()
        if not closes:
            opened.setdefault(name, marker.start())
        elif name in opened and (end := text.find("-->", marker.end())) >= 0:
            yield opened.pop(name), end + len("-->")


def _hot_file(name: str, text: str) -> Finding:
    size = len(text)
    if size < SOFT_CHARS:
        return Finding(Level.OK, "phanes", f"OK, {size:,} characters", file=name)
    level, word = Level.WARNING, "SOFT-BREACH"
    if size > HARD_CHARS:
        level, word = Level.FAULT, "CROP-REQUIRED"
    message = f"{word}, {size:,} characters, of which {protected_chars(text):,} are protected"
    fix = f"crop it to {CROPPED_CHARS:,}: {size - CROPPED_CHARS:,} must go"
    return Finding(level, "phanes", message, fix, name)


def _template(project: Project, name: str, version: str) -> Finding:
    shown, stamp = f".claude/template/{name}.md", f"phanes-template v{version} {name}"
    if not os.path.isfile(path := os.path.join(project.root, shown)):
        return Finding(Level.OK, "phanes", "not installed, so the built-in text serves", file=shown)
    head = "\n".join(read_project_file(path, "the template", ErrorCode.BAD_FILE).split("\n")[:2])
    if re.search(rf"{re.escape(stamp)}(?!-?\w)", head):
        return Finding(Level.OK, "phanes", f"stamped v{version}", file=shown)
    fix = "update the template from that version of Phanes"
    return Finding(Level.FAULT, "phanes", f"its first two lines lack `{stamp}`", fix, shown)
