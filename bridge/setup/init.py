"""The `init` command: installs the skill and the editable templates into a project.

A file is overwritten only if its SHA-256 still matches the one recorded when it was installed.
Otherwise the user has edited it, and it is kept.
"""

import hashlib
import json
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

from bridge import prompts
from bridge.model.errors import InvalidInput
from bridge.store.files import publish, read_json
from bridge.store.project import Project
from bridge.version import __version__

SKILL = "skill"
_SKILL_FILES = {SKILL: "SKILL.md", "skill-batch": "batch.md"}
PERMISSION_RULE = "Bash(phanes-bridge:*)"


class Outcome(StrEnum):
    INSTALLED = "installed"
    UPDATED = "updated"
    CURRENT = "current"
    KEPT = "kept"


@dataclass(frozen=True)
class Installed:
    name: str
    path: str
    outcome: Outcome


def plan(project: Project, wanted: Collection[str]) -> list[Installed]:
    """Return what an install would do with the wanted files and with those already present."""
    recorded, steps = _recorded(project), []
    for name in (*_SKILL_FILES, *prompts.EDITABLE):
        path = _path(project, name)
        if os.path.isfile(path):
            with open(path, "rb") as file:
                found = _sha256(file.read())
            if found == _sha256(_stamped(name)):
                outcome = Outcome.CURRENT
            elif found == recorded.get(project.shown(path)):
                outcome = Outcome.UPDATED
            else:
                outcome = Outcome.KEPT
        elif name in wanted:
            outcome = Outcome.INSTALLED
        else:
            continue
        steps.append(Installed(name, project.shown(path), outcome))
    return steps


def install(project: Project, templates: bool) -> list[Installed]:
    steps = plan(project, (*_SKILL_FILES, *prompts.EDITABLE) if templates else _SKILL_FILES)
    recorded = _recorded(project)
    for step in steps:
        if step.outcome in (Outcome.INSTALLED, Outcome.UPDATED):
            publish(os.path.realpath(_path(project, step.name)), _stamped(step.name))
        if step.outcome is not Outcome.KEPT:
            recorded[step.path] = _sha256(_stamped(step.name))
    publish(_manifest(project), f"{json.dumps(recorded, indent=2)}\n".encode())
    return steps


def _path(project: Project, name: str) -> str:
    if name in _SKILL_FILES:
        return os.path.join(project.root, ".claude", "skills", "phanes-bridge", _SKILL_FILES[name])
    return project.template(name)


def _stamped(name: str) -> bytes:
    stamp, text = f"phanes-template v{__version__} bridge-{name}", prompts.built_in(name)
    if name == SKILL:  # A skill must start with its frontmatter.
        return text.replace("---\n", f"---\n# {stamp}\n", 1).encode()
    return f"<!-- {stamp} -->\n{text}".encode()


def _manifest(project: Project) -> str:
    return os.path.join(project.root, ".phanes", "bridge-installed.json")


def _recorded(project: Project) -> dict[str, str]:
    """Return the recorded checksums. If they can't be read, every changed file is kept."""
    with suppress(InvalidInput):
        return read_json(_manifest(project))
    return {}


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
