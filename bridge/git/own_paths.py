"""The paths of a working tree that belong to the bridge, and so are never anyone's work."""

import os
from collections.abc import Callable
from typing import NamedTuple


class Reports(NamedTuple):
    """The folder into which the bridge publishes. Users may keep files of their own there."""

    folder: str
    is_published: Callable[[str], bool]
    """True for the name of a file or folder that the bridge has published."""


class OwnPaths:
    """A container of paths, each relative to the top of the working tree."""

    def __init__(self, named: set[str], reports: Reports | None) -> None:
        self.named, self.reports = named, reports

    def __contains__(self, path: object) -> bool:
        if path in self.named:
            return True
        if self.reports is None or not isinstance(path, str):
            return False
        folder, name = os.path.split(path)
        return (folder or ".") == self.reports.folder and self.reports.is_published(name)
