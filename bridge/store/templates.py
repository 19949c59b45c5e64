"""Chooses a text to send to a worker: the project's own template, or else the built-in one."""

import os

from bridge import prompts
from bridge.model.codes import ErrorCode
from bridge.store.files import read_input
from bridge.store.project import Project


def template(project: Project, name: str) -> str:
    path = project.template(name)
    if name in prompts.EDITABLE and os.path.lexists(path):
        return read_input(path, "the template", ErrorCode.BAD_TEMPLATE)
    return prompts.built_in(name)


def handoff_text(project: Project, digest: str) -> str:
    text = prompts.fill(template(project, "handoff"), digest=digest)
    # An edited template may have no placeholder for the digest.
    return text if digest in text else f"{text}\n\n{digest}"
