"""What a project's `.phanes/config.json` says of the Phanes that set it up."""

import os
import re
from typing import NamedTuple

from bridge.store.files import read_json
from bridge.store.project import Project


class Config(NamedTuple):
    version: str
    """Empty if it names none."""
    slug: str

    @property
    def has_effort_classes(self) -> bool:
        """From 3.4 on, Phanes has no `effort_class` and no elevation, and runs all at high."""
        return [int(number) for number in re.findall(r"\d+", self.version)[:2]] < [3, 4]


def read_config(project: Project) -> Config | None:
    """None in a project that Phanes has not set up."""
    path = os.path.join(project.root, ".phanes", "config.json")
    if not os.path.exists(path):
        return None
    found = read_json(path)
    version = str(found.get("phanesVersion") or "").removeprefix("v")
    return Config(version, str(found.get("projectSlug") or ""))
