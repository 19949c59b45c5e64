"""The folders in which git would look for a repository."""

import os
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path


def searched_by_git(folder: str, env: Mapping[str, str]) -> list[str]:
    """Return the folder and its parents, up to but without a `GIT_CEILING_DIRECTORIES` entry."""
    entries = env.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    ceilings = {os.path.realpath(entry) for entry in entries if os.path.isabs(entry)}
    parents = map(str, Path(folder).parents)
    return [folder, *takewhile(lambda parent: parent not in ceilings, parents)]
