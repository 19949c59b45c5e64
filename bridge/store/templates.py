"""Chooses a text to send to a worker: the project's own template, or else the built-in one."""

import os
import re

from bridge import prompts
from bridge.model.codes import ErrorCode
from bridge.prompts.quoting import quote
from bridge.store.files import read_input
from bridge.store.project import Project

_DIGEST_PLACE = r"(?i)<digest>\s*\{\{\s*digest\s*\}\}\s*</digest>|\{\{\s*digest\s*\}\}"


def template(project: Project, name: str) -> str:
    path = project.template(name)
    if name in prompts.EDITABLE and os.path.lexists(path):
        return read_input(path, "the template", ErrorCode.BAD_TEMPLATE)
    return prompts.built_in(name)


def handoff_text(project: Project, digest: str) -> str:
    """Return the handoff template with the digest quoted in it, however the project edited it."""
    text, places = re.subn(_DIGEST_PLACE, "{{digest}}", template(project, "handoff"))
    quoted = quote("digest", digest)
    return prompts.fill(text if places else f"{text}\n\n{{{{digest}}}}", digest=quoted)
