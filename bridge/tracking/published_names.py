"""Recognise the files that the bridge publishes in the reports folder."""

import os
import re
from functools import cached_property

from bridge.git.snapshot_store import entries
from bridge.store.layout import run_lock_path
from bridge.store.project import Project

_DRAFT = r"^\.(.+)\.[0-9a-f]{8}\.tmp$"
_OF_A_HANDLE = r"(.+)-(?:\d+\.json|handoff-\d+\.md)(?:\.\d+\.bak)?"


class PublishedNames:
    """Tells a report, a digest or a batch's folder from a user's file with a similar name."""

    def __init__(self, project: Project) -> None:
        self._project = project

    def __call__(self, name: str) -> bool:
        name = re.sub(_DRAFT, r"\1", name)
        if match := re.fullmatch(_OF_A_HANDLE, name):
            return match[1] in self._handles
        if name.endswith(".md"):
            return os.path.exists(run_lock_path(self._project, name.removesuffix(".md")))
        return bool(re.fullmatch(r"batch-\d+", name))

    @cached_property
    def _handles(self) -> set[str]:
        return {folder.rpartition("-")[0] for folder in entries(self._project.handles)}
