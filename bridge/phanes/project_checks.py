"""What only a Phanes project must keep to: its hot files' budget, and its templates' stamps."""

import os
import re
from collections.abc import Iterator

from bridge.rules.errors import InvalidInput
from bridge.rules.findings import Finding, Level
from bridge.store.files import read_input, read_json
from bridge.store.project import Project

SOFT_CHARS, HARD_CHARS, CROPPED_CHARS = 35_000, 40_000, 20_000
_HOT_FILES = ("CLAUDE.md", "CLAUDE.local.md")
_TEMPLATES = ("agent-definition", "report")
_PROTECTED = (
    r"^## ?🛑.*?(?=^##? |\Z)",
    r"<!--\s*pinned:(\S+?)(?:\s[^>]*)?-->.*?<!--\s*/pinned:\1\s*-->",
)


def is_phanes(project: Project) -> bool:
    return os.path.exists(_config(project))


def check(project: Project) -> Iterator[Finding]:
    if not is_phanes(project):
        return
    for name in _HOT_FILES:
        if os.path.exists(path := os.path.join(project.root, name)):
            try:
                yield _hot_file(name, read_input(path, "the hot file", "bad_file"))
            except InvalidInput as error:
                yield Finding(Level.FAULT, "phanes", error.message, error.hint, name)
    version = str(read_json(_config(project)).get("phanesVersion") or "").removeprefix("v")
    if not version:
        fix, shown = "add the version of Phanes that set this project up", ".phanes/config.json"
        yield Finding(Level.FAULT, "phanes", "it has no phanesVersion", fix, shown)
    for name in _TEMPLATES if version else ():
        yield _template(project, name, version)


def protected_chars(text: str) -> int:
    """The size of what a crop must leave: `## 🛑` entries and pinned blocks, counted once."""
    # A comment in a code block is no heading.
    plain = re.sub(r"(?ms)^```.*?^```", lambda block: block[0].replace("\n#", "\n "), text)
    spans = sorted(m.span() for form in _PROTECTED for m in re.finditer(form, plain, re.M | re.S))
    total = reached = 0
    for start, end in spans:
        total, reached = total + max(end - max(start, reached), 0), max(end, reached)
    return total


def _config(project: Project) -> str:
    return os.path.join(project.root, ".phanes", "config.json")


def _hot_file(name: str, text: str) -> Finding:
    size = len(text)
    if size < SOFT_CHARS:
        return Finding(Level.OK, "phanes", f"OK, {size:,} characters", file=name)
    level, word = (
        (Level.WARNING, "SOFT-BREACH") if size <= HARD_CHARS else (Level.FAULT, "CROP-REQUIRED")
    )
    message = f"{word}, {size:,} characters, of which {protected_chars(text):,} are protected"
    fix = f"crop it to {CROPPED_CHARS:,}: {size - CROPPED_CHARS:,} must go"
    return Finding(level, "phanes", message, fix, name)


def _template(project: Project, name: str, version: str) -> Finding:
    shown, stamp = f".claude/template/{name}.md", f"phanes-template v{version} {name}"
    if not os.path.exists(path := os.path.join(project.root, shown)):
        return Finding(Level.OK, "phanes", "not installed, so the built-in text serves", file=shown)
    head = "\n".join(read_input(path, "the template", "bad_file").split("\n")[:2])
    if re.search(rf"{re.escape(stamp)}(?!-?\w)", head):
        return Finding(Level.OK, "phanes", f"stamped v{version}", file=shown)
    fix = "update the template from that version of Phanes"
    return Finding(Level.FAULT, "phanes", f"its first two lines lack `{stamp}`", fix, shown)
