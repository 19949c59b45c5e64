"""Lists the projects in which this user has run a turn, as one file each in the user's state."""

import os
import zlib
from collections.abc import Mapping
from contextlib import suppress

from bridge.store.files import read_text, write_new
from bridge.store.project import Project


def register(project: Project, env: Mapping[str, str]) -> None:
    """Add a project to the list. A failure is ignored, since turns don't need the list."""
    root = project.root.encode()
    name = f"{os.path.basename(project.root)[:40]}-{zlib.crc32(root):08x}"
    with suppress(OSError):
        if not os.path.exists(path := os.path.join(_folder(env), name)):
            write_new(path, root)


def registered(env: Mapping[str, str]) -> list[Project]:
    """Return the listed projects that still have a ledger."""
    roots = set()
    with suppress(OSError), os.scandir(_folder(env)) as files:
        for file in files:
            with suppress(OSError):
                roots.add(read_text(file.path, 4096))
    projects = [Project(root, named_as=root) for root in sorted(roots) if "\0" not in root]
    return [one for one in projects if os.path.isabs(one.root) and os.path.exists(one.ledger)]


def _folder(env: Mapping[str, str]) -> str:
    home = env.get("HOME") or os.path.expanduser("~")
    state = env.get("XDG_STATE_HOME") or os.path.join(home, ".local", "state")
    return os.path.join(state, "phanes-bridge", "projects")
