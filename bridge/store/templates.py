"""Chooses a text to send to a worker: the project's own template, or else the built-in one."""

import os
import re

from bridge import prompts
from bridge.model.codes import ErrorCode
from bridge.store.files import read_project_file
from bridge.store.project import Project

_DIGEST_PLACE = r"(?i)<digest>\s*\{\{\s*digest\s*\}\}\s*</digest>|\{\{\s*digest\s*\}\}"


def template(project: Project, name: str) -> str:
    path = project.template(name)
    if name in prompts.EDITABLE and os.path.lexists(path):
        return read_project_file(path, "the template", ErrorCode.BAD_TEMPLATE)
    return prompts.built_in(name)


def handoff_text(project: Project, parts: str) -> str:
    """Return the handoff template with its parts, which are quoted already, in the digest's place.

    An edited template may have tags of its own around that place, or no such place.
    """
    text, places = re.subn(_DIGEST_PLACE, "{{digest}}", template(project, "handoff"))
    return prompts.fill(text if places else f"{text}\n\n{{{{digest}}}}", digest=parts)
