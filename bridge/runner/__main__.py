"""A runner in an interpreter of its own: `python -m bridge.runner ROOT HANDLE_ID`."""

import sys

from bridge.runner.loop import run
from bridge.store.project import Project

run(Project(sys.argv[1]), int(sys.argv[2]))
