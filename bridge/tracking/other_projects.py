"""Find the turns of other projects that work in the same git working tree."""

import os
from collections.abc import Mapping
from contextlib import suppress

from bridge.git.locate import find_root
from bridge.model.errors import StorageError
from bridge.store.database import has_current_format
from bridge.store.ledger import Ledger
from bridge.store.project import Project
from bridge.store.registry import registered


def turns_in_other_projects(
    project: Project, top: str, env: Mapping[str, str], since: float | None = None
) -> list[str]:
    """Name their turns that run in the working tree at `top`, or wrote there after `since`."""
    found = []
    for other in registered(env):
        if other.root == project.root or find_root(other.root) != top:
            continue
        # Opening a ledger of an earlier release would upgrade it, and end its runners.
        if has_current_format(other):
            with suppress(StorageError), Ledger(other) as ledger:
                tree = os.path.relpath(top, other.root)
                ended = ledger.writers_since(tree, since) if since else []
                for one in [*ended, *(one for one in ledger.in_flight() if one.tree == tree)]:
                    found.append(f"{ledger.handle(one.handle_id).name}#{one.turn} of {other.root}")
    return found
